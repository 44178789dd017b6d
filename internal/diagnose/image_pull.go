package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/trainyard-ml/trainyard/api/trainyard"
	"github.com/trainyard-ml/trainyard/internal/job"
)

var (
	pullReasons = []string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "RegistryUnavailable"}
	// Registries' statuses are matched with their words, as a tag or a digest may hold any number.
	pullLimited     = regexp.MustCompile(`(?i)toomanyrequests|too many requests|rate limit|pull QPS exceeded`)
	pullPlatform    = regexp.MustCompile(`(?i)no match for platform|no matching manifest for|no image found in (manifest list|image index) for`)
	pullDenied      = regexp.MustCompile(`(?i)unauthorized|forbidden|denied|authorization failed|authentication required|no basic auth credentials|insufficient_scope|failed to authorize`)
	pullMissing     = regexp.MustCompile(`(?i)not found|manifest unknown|name unknown|does not exist|NotFound`)
	pullUnreachable = regexp.MustCompile(`(?i)no such host|dial tcp|i/o timeout|x509|HTTP response to HTTPS|server misbehaving`)
	googleRegistry  = regexp.MustCompile(`^(?:[a-z0-9-]+-docker\.pkg\.dev|(?:[a-z]+\.)?gcr\.io)/([a-z0-9-]+)/`)
	wrongMachine    = regexp.MustCompile(`(?i)exec format error`)
)

const platformFix = "Build it for the nodes' platform, as with docker build --platform linux/amd64, and push it again."

func imagePull(f *Facts) Diagnosis {
	for _, r := range f.Replicas {
		if r.Pod == nil || f.Job.Succeeded {
			continue
		}
		for _, status := range job.ContainerStatuses(r.Pod) {
			if waiting := status.State.Waiting; waiting != nil && slices.Contains(pullReasons, waiting.Reason) {
				return found(explainPull(f, imageOf(r.Pod, status), waiting.Reason, f.pullError(r.Pod, waiting)))
			}
		}
	}
	return Diagnosis{}
}

// imageOf is the name as its author wrote it, which a status may have completed.
func imageOf(pod *corev1.Pod, status corev1.ContainerStatus) string {
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if container.Name == status.Name {
			return container.Image
		}
	}
	return status.Image
}

// pullError looks among the events too, as older kubelets say no more than that they back off.
func (f *Facts) pullError(pod *corev1.Pod, waiting *corev1.ContainerStateWaiting) string {
	for _, event := range slices.Backward(f.Events) {
		if waiting.Reason == "ImagePullBackOff" && event.InvolvedObject.UID == pod.UID && strings.HasPrefix(event.Message, "Failed to pull image") {
			return event.Message
		}
	}
	return waiting.Message
}

func explainPull(f *Facts, image, reason, text string) Finding {
	finding := Finding{ID: "image-pull", Severity: Error, Evidence: quoteEnds(text)}
	var cause string
	switch said := strings.ReplaceAll(text, image, ""); {
	case reason == "InvalidImageName":
		cause, finding.Fix = "that is not a valid name", "Write it as REGISTRY/REPOSITORY:TAG, with the repository in lower case and no placeholder left."
	case reason == "ErrImageNeverPull":
		cause, finding.Fix = "it is not on the node, and imagePullPolicy is Never", "Load it there, or change the policy to IfNotPresent."
	case pullLimited.MatchString(said):
		cause, finding.Fix = "the registry limits how often it is asked", "It is tried again by itself. For a higher limit, "+logIn(f)+"; or copy the image to a registry of your own."
	case pullPlatform.MatchString(said):
		cause, finding.Fix = "it was not built for the node's platform", platformFix
	case pullDenied.MatchString(said):
		cause, finding.Fix = "the registry denied access", "Check the name, as registries also deny what does not exist. If it is right, "+logIn(f)+"."
		if match := googleRegistry.FindStringSubmatch(image); match != nil && !f.Job.Local {
			finding.Fix = fmt.Sprintf("On GKE, let the nodes' service account read the registry:\n"+
				"gcloud projects add-iam-policy-binding %s --member=serviceAccount:NODE_SERVICE_ACCOUNT --role=roles/artifactregistry.reader\n"+
				"`gcloud container node-pools describe` shows that account, and the pool's scopes, which need devstorage.read_only or cloud-platform. Elsewhere, %s.", match[1], logIn(f))
		}
	case pullUnreachable.MatchString(said):
		cause, finding.Fix = "the registry cannot be reached", "Check the host in the image's name, and that the node can reach it and trusts its certificate."
	case pullMissing.MatchString(said):
		cause, finding.Fix = "the registry has no such name or tag", "Correct the name or the tag in "+f.either("--image", "the container's image")+", or push that image."
	default:
		cause, finding.Fix = "the node has not said why in known words", "Check the name and the tag, and try to pull it by hand."
	}
	finding.Message = fmt.Sprintf("The image %s cannot be pulled: %s.", quote(image), cause)
	return finding
}

// quoteEnds keeps the end of a long error too, which is where the cause is.
func quoteEnds(text string) string {
	if len(text) <= 2*longestQuote {
		return text
	}
	return quote(text) + strings.ToValidUTF8(text[len(text)-longestQuote:], "")
}

func logIn(f *Facts) string {
	if f.Job.Local {
		return "log in with docker login or podman login"
	}
	return "make a login with `kubectl create secret docker-registry NAME` and name it " + f.either("with --image-pull-secret", "in imagePullSecrets")
}

// wrongPlatform is an image that was pulled, as it names no platform or only one, and cannot run.
func wrongPlatform(_ *Facts, first *failure) *Finding {
	said := first.closing()
	if first.Exit != nil {
		said = lines(said, quote(first.Exit.Message))
	}
	if len(first.Log) > 2 || !wrongMachine.MatchString(said) {
		return nil
	}
	finding := &Finding{
		ID: "image-pull", Message: fmt.Sprintf("%s cannot run its command: the image %s seems to be for another platform than the node's.", first.who(), quote(first.main().Image)),
		Evidence: said, Fix: platformFix + " If the command is a script, give it a #! line.",
	}
	if first.Container == job.AgentContainer {
		finding.Fix = "That is Trainyard's own image, which was built for other nodes. A manifest can do without it, by the annotation " + trainyard.Observe + `: "false".`
	}
	return finding
}
