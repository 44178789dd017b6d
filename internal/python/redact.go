package python

import (
	"regexp"
	"strings"
	"sync"
)

var credentials = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(://)[^/\s]+(@)|([?&][\w-]*(?:token|key|secret|password|signature|credential|sig)=)[^&\s"')]+`)
})

// Redact hides the user names, passwords and tokens in the URLs of a text.
func Redact(text string) string {
	if !strings.ContainsAny(text, "@?") {
		return text
	}
	return credentials().ReplaceAllString(text, "$1$3****$2")
}
