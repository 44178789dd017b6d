package proxy

import (
	"html/template"
	"net/http"
)

var notice = template.Must(template.New("").Parse(`<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<title>{{.Title}}</title>
<body style="font: 16px/1.5 system-ui, sans-serif; max-width: 40rem; margin: 20vh auto; padding: 0 1rem">
<h1 style="font-size: 1.4rem">{{.Title}}</h1>{{range .Lines}}<p style="white-space: pre-wrap; overflow-wrap: anywhere">{{.}}</p>{{end}}
`))

// page answers in the proxy's own words. One for a notebook that is not serving reloads until it is.
func page(w http.ResponseWriter, status int, title string, lines ...string) {
	header := w.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'")
	header.Set("Cache-Control", "no-store")
	if status == http.StatusServiceUnavailable {
		header.Set("Refresh", "2")
	}
	w.WriteHeader(status)
	_ = notice.Execute(w, map[string]any{"Title": title, "Lines": lines}) // only the connection can fail
}
