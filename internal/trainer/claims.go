package trainer

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Claim is a claim that each job of a runtime gets.
type Claim struct {
	*corev1.PersistentVolumeClaim
	Path *field.Path
	// Retained claims outlive their job.
	Retained bool
}

// Claims returns the runtime's templates of claims.
func (l *Layout) Claims() []Claim {
	var claims []Claim
	for i, policy := range l.Set.VolumeClaimPolicies {
		for k := range policy.Templates {
			claims = append(claims, Claim{
				PersistentVolumeClaim: &policy.Templates[k],
				Path:                  setPath.Child("volumeClaimPolicies").Index(i).Child("templates").Index(k),
				Retained:              policy.RetentionPolicy != nil && policy.RetentionPolicy.WhenDeleted == "Retain",
			})
		}
	}
	return claims
}

// NameFor is the name of a job's claim.
func (c Claim) NameFor(job string) string { return c.Name + "-" + job }

func (l *Layout) checkClaims() {
	seen := map[string]bool{}
	for _, claim := range l.Claims() {
		path := claim.Path.Child("metadata")
		switch {
		case len(validation.IsDNS1123Label(claim.Name)) > 0:
			l.refuse(field.Invalid(path.Child("name"), claim.Name, "must be the name of a volume; use lower-case letters, digits and hyphens"))
		case seen[claim.Name]:
			l.refuse(field.Duplicate(path.Child("name"), claim.Name))
		case claim.Namespace != "":
			l.forbid(path.Child("namespace"), "cannot be set: the claim is made in the job's namespace")
		}
		seen[claim.Name] = true
	}
}

// mountClaims gives a group the volume of each claim that one of its containers mounts.
func (l *Layout) mountClaims(group *Group, job string) {
	spec := &group.Template.Spec
	for _, claim := range l.Claims() {
		if slices.ContainsFunc(slices.Concat(spec.Containers, spec.InitContainers), func(container corev1.Container) bool {
			return slices.ContainsFunc(container.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == claim.Name })
		}) {
			l.origins[group.podPath().Child("volumes").Index(len(spec.Volumes)).String()] = claim.Path.Child("metadata", "name")
			spec.Volumes = append(spec.Volumes, corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.NameFor(job)},
			}})
		}
	}
}
