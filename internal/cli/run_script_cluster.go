package cli

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
	"github.com/trainyard-ml/trainyard/internal/project"
	"github.com/trainyard-ml/trainyard/internal/python"
	"github.com/trainyard-ml/trainyard/internal/script"
)

// onCluster readies the job for an installation.
func (s *scriptOrder) onCluster(ctx context.Context) (script.Site, error) {
	flags := &s.options.script
	if flags.python != "" {
		return nil, usagef("--python names an interpreter of this machine; on a cluster, choose one with --image")
	}
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	installation, err := s.target.Settings(ctx)
	if err != nil {
		return nil, err
	}
	if kind := s.job.Kind(); slices.Contains(installation.LeftKinds, kind) {
		return nil, fmt.Errorf("this would be a %s, and on %s another controller runs those, which cannot run scripts; "+
			"write a manifest, or ask the administrator for: trainyard install --take-over", kind, s.target.Name)
	}
	if err := s.resolveGPUs(ctx); err != nil {
		return nil, err
	}
	gpu := s.job.GPUs.Count > 0
	s.job.Image = cmp.Or(s.job.Image, installation.Image(string(s.job.Framework), gpu), python.DefaultImage(s.job.Framework, gpu))
	s.job.Agent.MaxOutputs = int64(flags.maxOutputs)
	if s.job.Agent.Install = s.source != nil && !flags.noInstall; s.job.Agent.Install {
		s.useIndex(cmp.Or(installation.PackageIndex, python.ConfiguredIndex(os.Environ())))
	}
	for i, data := range s.job.Data {
		if data.Folder == "" {
			continue
		}
		archive, _, err := script.Pack(data.Folder, project.Options{Limit: int64(flags.maxSize), Everything: true})
		if err != nil {
			return nil, adviseOnSize(err, "Put data of this size on a volume and give --data its claim, or raise --max-size.")
		}
		s.archives, s.job.Data[i].Archive = append(s.archives, archive), archive.Digest
	}
	s.describeLeft()
	s.ready = s.checkReferences
	return script.Cluster{Settings: installation}, nil
}

// useIndex has the job's pods install from a package index, unless the user has named one.
func (s *scriptOrder) useIndex(index string) {
	address, err := url.Parse(index)
	if index == "" || err != nil || slices.ContainsFunc(s.job.Env, func(variable corev1.EnvVar) bool { return variable.Name == cmdline.IndexVariable }) {
		return
	}
	host := address.Hostname()
	switch {
	case address.User != nil || address.RawQuery != "":
		s.sayf("warning: your package index at %s has credentials, which a job must not hold; put %s in a Secret and name it with --secret.", host, cmdline.IndexVariable)
	case host == "" || !s.isLocal() && (host == "localhost" || net.ParseIP(host).IsLoopback()):
		s.sayf("warning: the job cannot reach your package index %s; name another with --env %s=URL.", index, cmdline.IndexVariable)
	default:
		s.job.Agent.Index = index
	}
}

// describeLeft says what the job will not find, of all that the script finds here.
func (s *scriptOrder) describeLeft() {
	if s.listing == nil {
		return
	}
	var names []string
	for _, left := range s.listing.Left {
		mounted := slices.ContainsFunc(s.job.Data, func(data script.Data) bool { return path.Join(s.source.Start, data.Mount) == left.Path })
		if left.Dir {
			left.Path += "/"
		}
		if left.Reason != project.Cache && !mounted {
			names = append(names, left.Path)
		}
	}
	// What was ignored is likelier to be missed than .git is.
	hidden := func(name string) bool { return strings.HasPrefix(name, ".") }
	names = append(slices.DeleteFunc(slices.Clone(names), hidden), slices.DeleteFunc(names, func(name string) bool { return !hidden(name) })...)
	if len(names) > 0 {
		s.sayOnce(fmt.Sprintf("Staying behind: %s. Pass data with --data, and variables with --secret.", listSome(names)))
	}
}

// checkReferences refuses a job whose pods would wait for ever for a claim or a
// Secret. What the user may not read gets the benefit of the doubt.
func (s *scriptOrder) checkReferences(ctx context.Context) error {
	namespace := cmp.Or(s.namespace, s.target.Namespace)
	lacks := func(kind, name string) bool {
		object := &metav1.PartialObjectMetadata{}
		object.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind))
		return apierrors.IsNotFound(s.target.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object))
	}
	for _, data := range s.job.Data {
		if data.Claim != "" && lacks("PersistentVolumeClaim", data.Claim) {
			return fmt.Errorf("--data %s is neither a folder here nor a volume claim in namespace %s; correct it, or create the claim", data.Claim, namespace)
		}
	}
	var secrets []string
	if !s.isLocal() {
		secrets = slices.Clone(s.job.PullSecrets)
	}
	for _, secret := range s.job.Secrets {
		secrets = append(secrets, secret.Name)
	}
	for _, name := range secrets {
		if lacks("Secret", name) {
			return fmt.Errorf("namespace %s of %s has no Secret %s; make it with: kubectl create secret", namespace, s.target.Name, name)
		}
	}
	return nil
}
