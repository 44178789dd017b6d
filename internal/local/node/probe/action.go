// Package probe runs a container's probes and lifecycle hooks.
package probe

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/kubernetes/third_party/forked/golang/expansion"

	"github.com/trainyard-ml/trainyard/internal/local/node/podenv"
)

const maxHeaderBytes = 64 << 10

// As in Kubernetes, a probe asks whether a server answers and not who it is.
var transport = &http.Transport{
	DisableKeepAlives:      true,
	MaxResponseHeaderBytes: maxHeaderBytes,
	TLSClientConfig:        &tls.Config{InsecureSkipVerify: true},
}

// Target is a running container.
type Target struct {
	Container *corev1.Container
	// Exec runs a command in it.
	Exec func(ctx context.Context, argv []string) error
}

// Hook runs a postStart or preStop hook.
func (t Target) Hook(ctx context.Context, hook *corev1.LifecycleHandler) error {
	switch {
	case hook.Exec != nil:
		return t.Exec(ctx, hook.Exec.Command)
	case hook.HTTPGet != nil:
		_, err := t.get(ctx, hook.HTTPGet)
		return err
	case hook.Sleep != nil:
		sleep(ctx, time.Duration(hook.Sleep.Seconds)*time.Second)
	}
	return nil
}

// check runs a probe once. A kind that is not supported passes.
func (t Target) check(ctx context.Context, probe *corev1.Probe) error {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(cmp.Or(probe.TimeoutSeconds, 1))*time.Second)
	defer cancel()
	switch {
	case probe.Exec != nil:
		return t.Exec(ctx, t.expand(probe.Exec.Command))
	case probe.HTTPGet != nil:
		status, err := t.get(ctx, probe.HTTPGet)
		if err == nil && status >= http.StatusBadRequest {
			return fmt.Errorf("HTTP status %d", status)
		}
		return err
	case probe.TCPSocket != nil:
		address, err := t.address(probe.TCPSocket.Host, probe.TCPSocket.Port)
		if err != nil {
			return err
		}
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return err
		}
		_ = connection.Close()
	}
	return nil
}

// expand gives a probe's command the variables that have a literal value.
func (t Target) expand(argv []string) []string {
	literals := map[string]string{}
	for _, variable := range t.Container.Env {
		literals[variable.Name] = variable.Value
	}
	var expanded []string
	for _, argument := range argv {
		expanded = append(expanded, expansion.Expand(argument, expansion.MappingFuncFor(literals)))
	}
	return expanded
}

// get returns the status of a request. It follows no redirect and uses no proxy.
func (t Target) get(ctx context.Context, action *corev1.HTTPGetAction) (int, error) {
	address, err := t.address(action.Host, action.Port)
	if err != nil {
		return 0, err
	}
	scheme := strings.ToLower(string(cmp.Or(action.Scheme, corev1.URISchemeHTTP)))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+"://"+address+"/"+strings.TrimPrefix(action.Path, "/"), nil)
	if err != nil {
		return 0, err
	}
	for _, header := range action.HTTPHeaders {
		request.Header.Add(header.Name, header.Value)
	}
	request.Host = request.Header.Get("Host")
	response, err := transport.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	_ = response.Body.Close()
	return response.StatusCode, nil
}

func (t Target) address(host string, port intstr.IntOrString) (string, error) {
	number := port.IntValue()
	for _, declared := range t.Container.Ports {
		if port.Type == intstr.String && declared.Name == port.StrVal {
			number = int(declared.ContainerPort)
		}
	}
	if number == 0 {
		return "", fmt.Errorf("the container has no port named %q", port.String())
	}
	return net.JoinHostPort(cmp.Or(host, podenv.Address), strconv.Itoa(number)), nil
}

// sleep reports whether the whole time passed before ctx ended.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
	return ctx.Err() == nil
}
