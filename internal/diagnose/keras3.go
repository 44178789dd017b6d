package diagnose

import (
	"regexp"
	"strings"
)

const keras3Fix = "Install tf-keras, in the same release as tensorflow, and set TF_USE_LEGACY_KERAS=1 before TensorFlow is imported, with `from tensorflow import keras`; " +
	"or write the loop yourself with strategy.run."

var perReplica = regexp.MustCompile(`PerReplica|Invalid reduction dimension`)

func keras3MultiWorker(_ *Facts, first *failure) *Finding {
	// The Keras that works lies in tf_keras, and before that had its loop in keras/engine or keras/src/engine.
	text := first.traceback.text()
	if first.says(perReplica) == nil || !strings.Contains(text, "/keras/src/") || strings.Contains(text, "/keras/src/engine/") || !usesMultiWorkerStrategy(first) {
		return nil
	}
	return &Finding{
		ID: "keras3-multiworker", Message: first.who() + " called Keras 3's fit under MultiWorkerMirroredStrategy, which that does not support.",
		Evidence: first.lastWords(), Fix: keras3Fix,
	}
}

func usesMultiWorkerStrategy(first *failure) bool {
	if first.Report != nil {
		for _, process := range first.Report.Processes {
			if process.Group != nil {
				return strings.Contains(process.Group.Backend, "MultiWorker") || strings.Contains(process.Group.Backend, "CollectiveAllReduce")
			}
		}
	}
	return strings.Contains(first.traceback.text(), "PerReplica")
}
