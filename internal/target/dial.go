package target

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

// DialPod connects to a port on a pod's loopback, through the API server's port forwarding.
func (t *Target) DialPod(ctx context.Context, pod *corev1.Pod, port int32) (net.Conn, error) {
	dialer, err := t.portForwarder(pod)
	if err != nil {
		return nil, err
	}
	tunnel, _, err := dialer.Dial(portforward.PortForwardProtocolV1Name)
	if err != nil {
		return nil, err
	}
	open := func(kind string) (httpstream.Stream, error) {
		header := http.Header{}
		header.Set(corev1.StreamType, kind)
		header.Set(corev1.PortHeader, strconv.Itoa(int(port)))
		header.Set(corev1.PortForwardRequestIDHeader, "0")
		return tunnel.CreateStream(header)
	}
	var data httpstream.Stream
	faults, err := open(corev1.StreamTypeError)
	if err == nil {
		_ = faults.Close() // only our side, on which nothing is sent
		data, err = open(corev1.StreamTypeData)
	}
	if err = errors.Join(err, ctx.Err()); err != nil {
		_ = tunnel.Close()
		return nil, err
	}
	// A pipe gives the stream the deadlines and the Close of a connection.
	near, far := net.Pipe()
	go func() { _, _ = io.Copy(io.Discard, faults) }() // a refusal also ends the data
	go func() { _, _ = io.Copy(data, far); _ = tunnel.Close() }()
	go func() { _, _ = io.Copy(far, data); _ = far.Close() }()
	return near, nil
}

// portForwarder tries WebSockets first, which more proxies let through than SPDY.
func (t *Target) portForwarder(pod *corev1.Pod) (httpstream.Dialer, error) {
	url := t.Clientset.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("portforward").URL()
	tunnelled, err := portforward.NewSPDYOverWebsocketDialerForStreaming(url, t.Config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(t.Config)
	if err != nil {
		return nil, err
	}
	plain := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)
	return portforward.NewFallbackDialerForStreaming(tunnelled, plain, func(err error) bool { return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err) }), nil
}
