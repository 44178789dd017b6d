// Package proxy is the way from a person's browser to their notebooks. It runs on their machine, with their rights.
//
// Each notebook has an origin of its own, so that its pages can act neither on the dashboard nor on another notebook.
package proxy

import (
	"net"
	"net/http"
	"net/url"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/notebook"
	"github.com/trainyard-ml/trainyard/internal/signature"
)

const (
	// Browsers take every name that ends so for loopback, and ask no resolver.
	hostSuffix = ".localhost"
	// keyName is that of the parameter which lets a browser in, and of the cookie that it then gets.
	keyName = "trainyard-key"
	// keySeconds is the longest that browsers keep a cookie. The key itself lasts as long as the secret.
	keySeconds = 400 * 24 * 60 * 60
)

// Doors derives each notebook's host and key from a secret.
type Doors string

func (d Doors) sign(purpose string, key client.ObjectKey) string {
	return signature.Of(string(d), "notebook "+purpose+" "+key.String())
}

// host cannot be guessed, because a cookie goes to all of a host's ports, and another account may listen on one.
func (d Doors) host(key client.ObjectKey) string {
	return key.Name[:min(len(key.Name), 40)] + "-" + d.sign("host", key)[:16] + hostSuffix
}

// URL lets its holder into a notebook, through the server on a port.
func (d Doors) URL(key client.ObjectKey, port string) string {
	return "http://" + net.JoinHostPort(d.host(key), port) + notebook.Prefix(key.Namespace, key.Name) + "/?" + keyName + "=" + d.sign("key", key)[:32]
}

func (d Doors) opens(key client.ObjectKey, given string) bool {
	return signature.Equal(given, d.sign("key", key)[:32])
}

// Upstream reaches notebooks for those who have been let in.
type Upstream interface {
	Forward(w http.ResponseWriter, r *http.Request, key client.ObjectKey)
}

// Serve answers the requests for notebooks' hosts, and leaves all others to rest.
func Serve(rest http.Handler, doors Doors, upstream Upstream) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host, port, err := net.SplitHostPort(r.Host)
		if err != nil || !strings.HasSuffix(host, hostSuffix) {
			rest.ServeHTTP(w, r)
			return
		}
		// Kubeflow's pipelines client links here. The browser keeps the fragment, which names the page.
		if strings.TrimSuffix(r.URL.Path, "/") == "/pipeline" {
			http.Redirect(w, r, "http://"+net.JoinHostPort("127.0.0.1", port)+"/", http.StatusFound)
			return
		}
		if key, admitted := doors.admit(w, r, host); admitted {
			upstream.Forward(w, r, key)
		}
	})
}

// admit has answered the request if it returns false. It takes our cookie out of the others.
func (d Doors) admit(w http.ResponseWriter, r *http.Request, host string) (key client.ObjectKey, _ bool) {
	if parts := strings.SplitN(r.URL.Path, "/", 5); len(parts) >= 4 && parts[1] == "notebook" {
		key = client.ObjectKey{Namespace: parts[2], Name: parts[3]}
	}
	if key.Name == "" || !signature.Equal(host, d.host(key)) {
		page(w, http.StatusNotFound, "No notebook has this address", "Get its present one from the dashboard, or with: trainyard notebook start NAME")
		return key, false
	}
	// A link from elsewhere may be followed. No other page may read, send or connect.
	followed := r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Mode") == "navigate" && r.Header.Get("Sec-Fetch-Dest") == "document"
	origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	if origin != "" && origin != "http://"+r.Host || !followed && (site == "cross-site" || site == "same-site") {
		page(w, http.StatusForbidden, "Another site made this request", "Only the notebook's own pages may use it.")
		return key, false
	}
	if query := r.URL.Query(); d.opens(key, query.Get(keyName)) && r.Method == http.MethodGet {
		http.SetCookie(w, &http.Cookie{Name: keyName, Value: query.Get(keyName), Path: "/", MaxAge: keySeconds, HttpOnly: true, SameSite: http.SameSiteLaxMode})
		query.Del(keyName)
		w.Header().Set("Referrer-Policy", "no-referrer")
		http.Redirect(w, r, (&url.URL{Path: r.URL.Path, RawQuery: query.Encode()}).String(), http.StatusFound)
		return key, false
	}
	var others []string
	admitted := false
	// Go's parser would drop the quotes that Jupyter's cookies need.
	for cookie := range strings.SplitSeq(strings.Join(r.Header.Values("Cookie"), ";"), ";") {
		if value, ours := strings.CutPrefix(strings.TrimSpace(cookie), keyName+"="); ours {
			admitted = admitted || d.opens(key, value)
		} else if cookie != "" {
			others = append(others, strings.TrimSpace(cookie))
		}
	}
	if r.Header.Del("Cookie"); len(others) > 0 {
		r.Header.Set("Cookie", strings.Join(others, "; "))
	}
	if !admitted {
		page(w, http.StatusUnauthorized, "This browser has not been let in", "Open the notebook from the dashboard, or by the whole address from: trainyard notebook start "+key.Name)
	}
	return key, admitted
}
