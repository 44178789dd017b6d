package diagnose

import (
	"regexp"
	"strings"
)

// lostLines is how many of a log's last losses must not be finite. A single one may be a step that was skipped.
const lostLines = 3

// printedLoss leaves out a best_loss or a val_loss, which may well be infinite before there is any.
var printedLoss = regexp.MustCompile(`(?i)(?:^|[^\w/])(?:train(?:ing)?[_/ ])?loss['"]? ?[=: ] ?(?:tensor\()?(-?(?:nan|inf)\b|-?\d)`)

// lossInLog finds what the hook cannot: in a job that is not observed, or that skips such steps.
func lossInLog(f *Facts) Diagnosis {
	for i := range f.Replicas {
		var lost []string
		for _, line := range f.Replicas[i].Log {
			if match := printedLoss.FindStringSubmatch(line.Text); match != nil && strings.ContainsAny(match[1], "nN") {
				lost = append(lost, quote(line.Text))
			} else if match != nil {
				lost = nil
			}
		}
		if len(lost) >= lostLines {
			return found(Finding{
				ID: "loss-not-finite", Severity: Warning, Message: f.Replicas[i].title() + " prints a loss that is not a finite number, so it learns nothing.",
				Evidence: lines(lost[len(lost)-lostLines:]...), Fix: "Lower the learning rate, clip the gradients, and check the data for NaN and the loss for log(0) or a division by zero.",
			})
		}
	}
	return Diagnosis{}
}
