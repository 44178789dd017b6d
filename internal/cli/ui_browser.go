package cli

import (
	"fmt"
	"html"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
)

// openBrowser shows an address that holds a token. Other users can read a process's arguments,
// so the browser is given a file in a private folder, which leads on.
func (a *app) openBrowser(private, address string) {
	opener, path := browserOpener(), filepath.Join(private, "open.html")
	if opener == "" {
		a.say("Open that address in a browser. From another machine, forward its port first, with ssh -L.")
		return
	}
	page := fmt.Sprintf(`<!doctype html><title>Trainyard</title><meta http-equiv="refresh" content="0;url=%[1]s"><a href="%[1]s">Open Trainyard</a>`, html.EscapeString(address))
	err := os.WriteFile(path, []byte(page), 0o600)
	if err == nil {
		command := exec.Command(opener, (&url.URL{Scheme: "file", Path: path}).String())
		command.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // Ctrl-C must not close the browser
		if err = command.Start(); err == nil {
			go func() { _ = command.Wait() }()
		}
	}
	if err != nil {
		a.sayf("Open that address in a browser, as none could be started: %v", err)
	}
}

// browserOpener is empty where there is no screen.
func browserOpener() string {
	switch {
	case os.Getenv("BROWSER") != "":
		return os.Getenv("BROWSER")
	case runtime.GOOS == "darwin":
		return "open"
	case os.Getenv("DISPLAY") != "" || os.Getenv("WAYLAND_DISPLAY") != "":
		return "xdg-open"
	}
	return ""
}
