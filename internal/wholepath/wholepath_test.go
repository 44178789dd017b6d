package wholepath

import "testing"

func TestOnlyWholePathsMove(t *testing.T) {
	moves := map[string]string{"/a": "/b/1", "/a/in": "/2", "/b": "/3"}
	for text, want := range map[string]string{
		"/a /a/x:/a":        "/b/1 /b/1/x:/b/1",
		"/a/in/x /a/inner":  "/2/x /b/1/inner",
		"${X:-/b} -I/b":     "${X:-/3} -I/3",
		"tar -cf/b x-cf/b":  "tar -cf/3 x-cf/b",
		"file:///b":         "file:///3",
		`"\n/b\u003e-o/b"`:  `"\n/3\u003e-o/3"`,
		"/x/b ./b x-y/b":    "/x/b ./b x-y/b",
		"/bb /b.txt /b-2":   "/bb /b.txt /b-2",
		"/é/b /bé s3://b/x": "/é/b /bé s3://b/x",
	} {
		if got := Replace(text, moves); got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
}
