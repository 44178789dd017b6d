package web

import (
	"encoding/json"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/trainyard-ml/trainyard/internal/target"
)

const testSecret = "secret"

var signedIn = "Authorization: Bearer " + Token(testSecret)

// guarded has one file route, which answers with the name that it was asked for.
func guarded() *server {
	s := newServer(Config{Target: &target.Target{Name: "a test"}, Secret: testSecret})
	s.file("/test/{name}", func(x *request) (File, error) {
		return File{Name: x.PathValue("name"), Size: -1, Content: io.NopCloser(strings.NewReader(x.PathValue("name")))}, nil
	})
	return s
}

// answerTo takes a method and a path, and headers as they are sent.
func answerTo(handler http.Handler, route, body string, headers ...string) *httptest.ResponseRecorder {
	method, address, _ := strings.Cut(route, " ")
	request, answer := httptest.NewRequest(method, "http://127.0.0.1:21000"+address, strings.NewReader(body)), httptest.NewRecorder()
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			request.Host = value
		} else {
			request.Header.Set(name, value)
		}
	}
	handler.ServeHTTP(answer, request)
	return answer
}

func TestOnlyTheTokenFromOurOwnPageGetsIn(t *testing.T) {
	s := guarded()
	for _, c := range []struct {
		want    int
		headers []string
	}{
		{200, []string{signedIn}},
		{200, []string{signedIn, "Host: localhost:9000", "Origin: http://localhost:9000", "Sec-Fetch-Site: same-origin"}},
		{200, []string{signedIn, "Host: [::1]:9000"}},
		{401, nil},
		{401, []string{"Authorization: Bearer "}},
		{401, []string{"Authorization: Bearer " + Token("another")}},
		{401, []string{"Authorization: Bearer " + testSecret}},
		{401, []string{"Cookie: token=" + Token(testSecret)}},
		{403, []string{signedIn, "Host: rebound.example:21000"}},
		{403, []string{signedIn, "Host: 127.0.0.1.example"}},
		{403, []string{signedIn, "Host: notebook.localhost:21000"}},
		{403, []string{signedIn, "Origin: http://site.example"}},
		{403, []string{signedIn, "Origin: http://127.0.0.1:8888"}},
		{403, []string{signedIn, "Origin: null"}},
		{403, []string{signedIn, "Sec-Fetch-Site: cross-site"}},
		{403, []string{signedIn, "Sec-Fetch-Site: same-site"}},
	} {
		if got := answerTo(s, "GET /ui/api/session", "", c.headers...); got.Code != c.want {
			t.Errorf("%q got %d, want %d: %s", c.headers, got.Code, c.want, got.Body)
		}
	}
	for _, route := range []string{"GET /runs", "POST /sign", "DELETE /jobs/a/b", "POST /jobs/a/b/stop", "GET /logs/a/b/c/d", "GET /absent"} {
		if got := answerTo(s, strings.Replace(route, " ", " "+apiPrefix, 1), ""); got.Code != http.StatusUnauthorized {
			t.Errorf("%s without a token got %d", route, got.Code)
		}
	}
}

func TestThePageOpensFromALinkButNotInAFrame(t *testing.T) {
	got := answerTo(guarded(), "GET /", "", "Sec-Fetch-Site: cross-site")
	policy := got.Header().Get("Content-Security-Policy")
	if got.Code != http.StatusOK || !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") ||
		got.Header().Get("X-Content-Type-Options") != "nosniff" || got.Header().Get("Referrer-Policy") != "no-referrer" {
		t.Errorf("got %d with %v", got.Code, got.Header())
	}
	if got := answerTo(guarded(), "GET /", "", "Host: rebound.example"); got.Code != http.StatusForbidden {
		t.Errorf("another name got %d", got.Code)
	}
}

func TestBadInputIsRefusedBeforeTheTargetIsAsked(t *testing.T) {
	for _, route := range []string{
		"/runs?namespace=A%2Fb", "/runs?state=Done", "/runs?limit=501", "/runs?offset=-1", "/runs?q=" + strings.Repeat("q", maxSearch+1),
		"/jobs/a/--help", "/jobs/a/b%2Fc", "/jobs/a/b?kind=Secret", "/logs/a/b/c/d", "/logs/a/b/c/0_r_1_p_c_0_main?from=x", "/logs/a/b/c/0_r_1_p_c_0_main/search",
	} {
		if got := answerTo(guarded(), "GET "+apiPrefix+route, "", signedIn); got.Code != http.StatusBadRequest {
			t.Errorf("%.60s got %d: %s", route, got.Code, got.Body)
		}
	}
	if got := answerTo(guarded(), "POST /ui/api/sign", strings.Repeat(" ", smallBody+1), signedIn); got.Code != http.StatusRequestEntityTooLarge {
		t.Errorf("a large body got %d", got.Code)
	}
}

func signed(t *testing.T, s *server, file string) string {
	t.Helper()
	body, _ := json.Marshal(map[string]string{"path": file})
	var link struct{ URL string }
	if got := answerTo(s, "POST /ui/api/sign", string(body), signedIn); json.Unmarshal(got.Body.Bytes(), &link) != nil || link.URL == "" {
		t.Fatalf("signing got %d: %s", got.Code, got.Body)
	}
	return link.URL
}

func TestASignedAddressIsForOneFileAndAShortTime(t *testing.T) {
	s, now := guarded(), time.Unix(1_800_000_000, 0)
	s.now = func() time.Time { return now }
	link := signed(t, s, "/test/a.png?path=one&expires=9900000000")
	if got := answerTo(s, "GET "+link, ""); got.Code != http.StatusOK || got.Body.String() != "a.png" {
		t.Fatalf("got %d: %s", got.Code, got.Body)
	}
	for _, other := range []string{
		strings.Replace(link, "a.png", "b.png", 1), strings.Replace(link, "one", "two", 1), link + "&path=two",
		strings.Replace(link, "expires=18", "expires=19", 1), filesPrefix + "/test/a.png",
	} {
		if got := answerTo(s, "GET "+other, "", signedIn); got.Code != http.StatusForbidden {
			t.Errorf("%s got %d", other, got.Code)
		}
	}
	_, signature, _ := strings.Cut(link, "signature=")
	if got := answerTo(s, "GET /ui/api/session", "", "Authorization: Bearer "+signature); got.Code != http.StatusUnauthorized {
		t.Errorf("a signature as a token got %d", got.Code)
	}
	now = now.Add(linkLifetime + time.Second)
	if got := answerTo(s, "GET "+link, ""); got.Code != http.StatusForbidden || !strings.Contains(got.Body.String(), "expired") {
		t.Errorf("later it got %d: %s", got.Code, got.Body)
	}
}

func TestFilesAreSandboxed(t *testing.T) {
	s := guarded()
	for file, want := range map[string]string{
		"a.html":            "text/html; charset=utf-8 inline; filename=a.html",
		"a.SVG":             "image/svg+xml inline; filename=a.SVG",
		"a.html?download=1": "application/octet-stream attachment; filename=a.html",
		"a.js":              "application/octet-stream attachment; filename=a.js",
		"a%22%0D%0Ab.xml":   "application/octet-stream attachment; filename*=utf-8''a%22%0D%0Ab.xml",
	} {
		header := answerTo(s, "GET "+signed(t, s, "/test/"+file), "").Header()
		if got := header.Get("Content-Type") + " " + header.Get("Content-Disposition"); got != want {
			t.Errorf("%s is sent as %s", file, got)
		}
		if policy := header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "sandbox allow-scripts; default-src 'none';") || header.Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("%s is sent with %v", file, header)
		}
	}
}

func TestProgramsKeepTheirRoutes(t *testing.T) {
	named := func(name string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, name) })
	}
	for _, c := range [][3]string{
		{"/v1/namespaces/a/jobs", "host.containers.internal:21000", "programs"}, {"/apis/v2beta1/runs", "localhost", "programs"},
		{"/", "localhost", "browsers"}, {"/ui/api/runs", "localhost", "browsers"}, {"/apis/v2beta1/runs", "a.localhost:21000", "browsers"},
	} {
		if got := answerTo(Beside(named("programs"), named("browsers")), "GET "+c[0], "", "Host: "+c[1]).Body.String(); got != c[2] {
			t.Errorf("%s of %s went to the %s", c[0], c[1], got)
		}
	}
}

// Nothing builds the pages, so nothing else would notice a missing file before a browser does.
func TestStaticFilesNeedOnlyEachOtherAndWriteNoMarkup(t *testing.T) {
	imports, markup := regexp.MustCompile(`(?m)^(?:(?:import|export) [^'\n]*from|@import) '([^']+)'`), regexp.MustCompile(`innerHTML|outerHTML|insertAdjacentHTML|document\.write|srcdoc`)
	s, seen := guarded(), 0
	err := fs.WalkDir(static, "static", func(name string, _ fs.DirEntry, err error) error {
		text, _ := static.ReadFile(name) // a folder has none
		if found := markup.Find(text); found != nil {
			t.Errorf("%s uses %s", name, found)
		}
		for _, match := range imports.FindAllSubmatch(text, -1) {
			seen++
			if got := answerTo(s, "GET /ui/"+path.Join(path.Dir(name), string(match[1])), ""); got.Code != http.StatusOK || got.Header().Get("Content-Type") == "" {
				t.Errorf("%s imports %s, which got %d", name, match[1], got.Code)
			}
		}
		return err
	})
	if err != nil || seen == 0 {
		t.Errorf("saw %d imports: %v", seen, err)
	}
}
