package diagnose

import "strings"

// forNotebook rewords a job's findings: a notebook has one pod, and is resized rather than run again.
var forNotebook = strings.NewReplacer(
	"the job's pods", "the notebook", "A pod of the job", "The notebook", "The job", "The notebook", "the job", "the notebook", "this job", "this notebook",
	"they ask", "it asks", "they select", "it selects", "their node affinity", "its node affinity", "suit them", "suit it", "they do not", "it does not",
	", and for more workers if need be", "", " or for fewer workers", "", "--data", "--home", "Loosen --gpus", "Change --node-pool or --gpus",
	"to its pods, in the manifest that --dry-run prints", "to its pod, or give --toleration", "Run it with --fit, which drops", "Remove", "submit it again", "resize it",
	"name it with --image-pull-secret", "add it to the imagePullSecrets of the namespace's default service account before making the notebook",
)

// Notebook says why a notebook's pod, which is its only replica, does not start.
func Notebook(facts *Facts) []Finding {
	for _, rule := range []func(*Facts) Diagnosis{unschedulable, imagePull, cannotStart} {
		if findings := rule(facts).Findings; len(findings) > 0 {
			message := forNotebook.Replace(findings[0].Message)
			findings[0].Message, findings[0].Fix = strings.ToUpper(message[:1])+message[1:], forNotebook.Replace(findings[0].Fix)
			return findings[:1]
		}
	}
	return nil
}
