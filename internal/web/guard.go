package web

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/refusal"
	"github.com/trainyard-ml/trainyard/internal/signature"
)

// pagePolicy lets a page load only our own files, and refuses any text as markup.
const pagePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; frame-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

var errNoToken = refusal.New(http.StatusUnauthorized, "the request lacks this dashboard's token; open the address that \"trainyard ui\" prints")

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", pagePolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	switch {
	// Any other name may be a stranger's that has been pointed at loopback. The port may be a tunnel's.
	case !slices.Contains([]string{"127.0.0.1", "localhost", "::1"}, hostname(r)):
		http.Error(w, "The dashboard answers only as 127.0.0.1, localhost or [::1]. From another machine, use an SSH tunnel.", http.StatusForbidden)
	// A link from elsewhere may lead to the page itself, which holds no data.
	case r.URL.Path != "/" && crossOrigin(r):
		http.Error(w, "The dashboard takes no requests from other sites.", http.StatusForbidden)
	default:
		s.mux.ServeHTTP(w, r)
	}
}

func hostname(r *http.Request) string { return strings.ToLower((&url.URL{Host: r.Host}).Hostname()) }

// crossOrigin counts another port of this machine as another origin.
func crossOrigin(r *http.Request) bool {
	site, origin := r.Header.Get("Sec-Fetch-Site"), r.Header.Get("Origin")
	return site != "" && site != "same-origin" && site != "none" || origin != "" && !strings.EqualFold(origin, "http://"+r.Host)
}

func (s *server) hasToken(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && signature.Equal(token, Token(s.Secret))
}
