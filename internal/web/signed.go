package web

import (
	"bufio"
	"errors"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trainyard-ml/trainyard/internal/refusal"
	"github.com/trainyard-ml/trainyard/internal/signature"
)

const (
	filesPrefix = "/ui/files"
	// linkLifetime is how long a signed address may be begun to be read.
	linkLifetime = 5 * time.Minute
	// filePolicy gives a file an origin of its own, and no way to load anything.
	filePolicy = "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval' data: blob:; style-src 'unsafe-inline' data:; " +
		"img-src data: blob:; font-src data:; media-src data: blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
)

// shownTypes are the files that a browser may show. It saves all others.
var shownTypes = map[string]string{
	".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".gif": "image/gif", ".webp": "image/webp", ".svg": "image/svg+xml",
	".html": "text/html; charset=utf-8", ".htm": "text/html; charset=utf-8",
}

// sniffed is how much of a file's start tells its type.
const sniffed = 512

// shownType is empty for a file that a browser must save. A pipeline's artifacts have no extension, so their start decides.
func shownType(name string, start []byte) string {
	if extension := path.Ext(name); extension != "" {
		return shownTypes[strings.ToLower(extension)]
	} else if detected := http.DetectContentType(start); slices.Contains(slices.Collect(maps.Values(shownTypes)), detected) {
		return detected
	}
	return ""
}

// File is somebody's bytes, which nothing trusts.
type File struct {
	// Name is the one to save it under.
	Name string
	// Size is negative if it is not known.
	Size    int64
	Content io.ReadCloser
}

func signingRoutes(s *server) { s.api("POST /sign", (*request).signLink) }

// signLink makes an address for one file, as images, frames and downloads cannot send the token.
func (x *request) signLink() (any, error) {
	var asked struct{ Path string }
	if err := x.decode(&asked, smallBody); err != nil {
		return nil, err
	}
	link, err := url.Parse(filesPrefix + asked.Path)
	if err != nil || !strings.HasPrefix(asked.Path, "/") {
		return nil, refusal.Invalidf("%.200q is no file's path", asked.Path)
	}
	query := link.Query()
	query.Set("expires", strconv.FormatInt(x.now().Add(linkLifetime).Unix(), 10))
	query.Set("signature", x.signature(link.Path, query))
	return map[string]string{"url": link.EscapedPath() + "?" + query.Encode()}, nil
}

func (s *server) signature(path string, query url.Values) string {
	query.Del("signature")
	return signature.Of(s.Secret, "reader of the file "+strconv.Quote(path)+query.Encode())
}

func (s *server) checkSignature(link *url.URL) error {
	if !signature.Equal(link.Query().Get("signature"), s.signature(link.Path, link.Query())) {
		return refusal.New(http.StatusForbidden, "this address is not one that the dashboard made; open the file from its page")
	}
	if expires, _ := strconv.ParseInt(link.Query().Get("expires"), 10, 64); s.now().Unix() > expires {
		return refusal.New(http.StatusForbidden, "this address has expired; open the file from its page again")
	}
	return nil
}

// file adds a route, such as "/models/{namespace}/{name}", that needs a signed address. With download in the query, a browser saves it.
func (s *server) file(route string, open func(*request) (File, error)) {
	s.mux.HandleFunc("GET "+filesPrefix+route, func(w http.ResponseWriter, r *http.Request) {
		x := &request{Request: r, server: s, ctx: r.Context(), response: w}
		w.Header().Set("Content-Security-Policy", filePolicy)
		var file File
		err := s.checkSignature(r.URL)
		if err == nil {
			err = x.checkNamespaces()
		}
		if err == nil {
			file, err = open(x)
		}
		if err != nil {
			http.Error(w, s.Target.Explain(err).Error(), statusOf(err))
			return
		}
		defer func() { _ = file.Content.Close() }()
		x.send(file)
	})
}

func (x *request) send(file File) {
	header, buffered := x.response.Header(), bufio.NewReader(file.Content)
	start, err := buffered.Peek(sniffed)
	if err != nil && !errors.Is(err, io.EOF) {
		http.Error(x.response, x.Target.Explain(err).Error(), statusOf(err))
		return
	}
	disposition, contentType := "inline", shownType(file.Name, start)
	if contentType == "" || x.URL.Query().Has("download") {
		disposition, contentType = "attachment", "application/octet-stream"
	}
	header.Set("Content-Type", contentType)
	header.Set("Content-Disposition", mime.FormatMediaType(disposition, map[string]string{"filename": path.Base(file.Name)}))
	content := io.Reader(buffered)
	if file.Size >= 0 {
		header.Set("Content-Length", strconv.FormatInt(file.Size, 10))
		content = io.LimitReader(content, file.Size) // it may still be growing
	}
	if _, err := io.Copy(patientWriter{x.response}, content); err != nil {
		panic(http.ErrAbortHandler) // so that the part sent cannot pass for the whole
	}
}
