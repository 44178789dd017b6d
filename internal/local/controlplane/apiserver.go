package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"runtime/debug"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/version"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/component-base/compatibility"
	"k8s.io/kubernetes/cmd/kube-apiserver/app"
	"k8s.io/kubernetes/cmd/kube-apiserver/app/options"
)

func runAPIServer(ctx context.Context, opts Options, pki credentials, listener net.Listener) error {
	server := options.NewServerRunOptions()
	flags := pflag.NewFlagSet("kube-apiserver", pflag.ContinueOnError)
	for _, set := range server.Flags().FlagSets {
		flags.AddFlagSet(set)
	}
	err := flags.Parse([]string{
		"--etcd-servers=unix:" + opts.Socket,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=10.96.0.0/16",
		"--tls-cert-file=" + pki.path("server.crt"), "--tls-private-key-file=" + pki.path("server.key"),
		"--client-ca-file=" + pki.path("ca.crt"), "--anonymous-auth=false", "--authorization-mode=RBAC",
		"--kubelet-client-certificate=" + pki.path("owner.crt"), "--kubelet-client-key=" + pki.path("owner.key"),
		"--kubelet-certificate-authority=" + pki.path("ca.crt"), "--kubelet-preferred-address-types=InternalIP",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + pki.path("tokens.key"), "--service-account-signing-key-file=" + pki.path("tokens.key"),
		"--enable-admission-plugins=NamespaceAutoProvision",
		// A token's mount would need a mount namespace, and nothing here lifts a new node's taint.
		"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
		"--allow-privileged", "--profiling=false", "--enable-priority-and-fairness=false",
		"--watch-cache-sizes=" + strings.Join(uncachedResources(), ","),
	})
	if err != nil {
		return err
	}
	server.SecureServing.Listener, server.SecureServing.BindPort = listener, listener.Addr().(*net.TCPAddr).Port
	if err := server.GenericServerRunOptions.ComponentGlobalsRegistry.Set(); err != nil {
		return err
	}
	completed, err := server.Complete(ctx)
	if err != nil {
		return err
	}
	if err := errors.Join(completed.Validate()...); err != nil {
		return err
	}
	return serve(ctx, completed)
}

func serve(ctx context.Context, opts options.CompletedOptions) error {
	config, err := app.NewConfig(opts)
	if err != nil {
		return err
	}
	for _, generic := range []*genericapiserver.Config{config.KubeAPIs.ControlPlane.Generic, &config.Aggregator.GenericConfig.Config} {
		generic.EffectiveVersion = knownVersion{generic.EffectiveVersion}
	}
	documents, err := takeOverDocuments(config)
	if err != nil {
		return err
	}
	completed, err := config.Complete()
	if err != nil {
		return err
	}
	chain, err := app.CreateServerChain(completed)
	if err != nil {
		return err
	}
	documents.describe(chain.GenericAPIServer)
	prepared, err := chain.PrepareRun()
	if err != nil {
		return err
	}
	return cmp.Or(prepared.Run(ctx), errStopped)
}

// knownVersion reports Kubernetes' release. Built as a library it would report
// a placeholder, which kubectl and the SDKs cannot parse.
type knownVersion struct{ compatibility.EffectiveVersion }

func (k knownVersion) Info() *version.Info {
	info := k.EffectiveVersion.Info()
	info.GitVersion, info.GitCommit = fmt.Sprintf("v%s.%s.0", info.Major, info.Minor), ""
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if module.Path == "k8s.io/kubernetes" {
				info.GitVersion = module.Version
			}
		}
	}
	return info
}
