package notebook

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"time"
)

const (
	lookTimeout   = 5 * time.Second
	largestAnswer = 1 << 20
)

var direct = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Look asks the server at an address, such as http://10.0.0.5:8888, what it has been doing.
func (n Notebook) Look(ctx context.Context, address string) Sighting {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	now := time.Now()
	var own struct{ IdleSeconds *float64 }
	status := ask(ctx, address+"/trainyard/activity", &own)
	if own.IdleSeconds != nil {
		return Sighting{Answered: true, Guarded: true, Active: now.Add(-time.Duration(*own.IdleSeconds * float64(time.Second)))}
	}
	seen := Sighting{Answered: status != 0}
	if !n.IsJupyter() {
		return seen
	}
	// A Jupyter without our extension, such as the classic one.
	for _, route := range []string{"/api/terminals", "/api/kernels"} {
		var parts []struct {
			State  string    `json:"execution_state"`
			Active time.Time `json:"last_activity"`
		}
		status = ask(ctx, address+Prefix(n.Namespace, n.Name)+route, &parts)
		for _, part := range parts {
			if part.State == "busy" {
				part.Active = now
			}
			if part.Active.After(seen.Active) {
				seen.Active = part.Active
			}
		}
	}
	// One with a password of its own may be at work unseen.
	seen.Guarded = status == http.StatusForbidden || status == http.StatusUnauthorized
	if seen.Answered = status != 0; seen.Guarded {
		seen.Active = now
	}
	return seen
}

// ask returns the status, or 0 if there was no answer.
func ask(ctx context.Context, url string, result any) int {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0
	}
	response, err := direct.Do(request)
	if err != nil {
		return 0
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusOK {
		_ = json.NewDecoder(io.LimitReader(response.Body, largestAnswer)).Decode(result) // other servers answer with a page
	}
	return response.StatusCode
}
