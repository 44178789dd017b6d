package framework

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	kubeflowv1 "github.com/trainyard-ml/trainyard/api/kubeflow/v1"
	"github.com/trainyard-ml/trainyard/internal/agent/cmdline"
	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/rsh"
)

// The files in mpiFolder.
const (
	hostFile      = "hostfile"
	hydraHostFile = "hydra-hostfile"
	discoverFile  = "discover_hosts.sh"
	// shellFile has Kubeflow's name, as manifests refer to it. Its key in the
	// ConfigMap is another, since the launcher of an adopted job still needs Kubeflow's script.
	shellFile, shellKey = "kubexec.sh", "rsh.sh"
	serverFile          = "sshd"
	rankFile            = "rank.sh"

	publicKey = "ssh-publickey"
)

func (w mpiWiring) attachments(j *job.Job, network job.Network, running []job.Replica) ([]job.Attachment, error) {
	var openMPI, hydra, discovered, peers strings.Builder
	runs := sets.New(running...)
	for _, replica := range w.hosts(j) {
		address, err := network.Locate(j, replica, rshPort)
		if err != nil {
			return nil, err
		}
		name := j.PodName(replica)
		// A launcher starts before DNS knows it, and only its bare name tells mpirun that it is this host.
		if w.bySSH(network) && replica.Type != w.Launcher {
			if name = address.Host; w.Qualified {
				name = address.Qualified
			}
		}
		fmt.Fprintf(&openMPI, "%s slots=%d\n", name, w.Slots)
		fmt.Fprintf(&hydra, "%s:%d\n", name, w.Slots)
		if replica.Type == w.Launcher {
			fmt.Fprintln(&peers, name, rsh.Self)
		} else {
			fmt.Fprintln(&peers, name, job.HostPort(address.Host, address.Port))
		}
		if replica.Type == w.Launcher || runs.Has(replica) {
			if w.SSHPath == "" {
				name += fmt.Sprint(":", w.Slots)
			}
			fmt.Fprintln(&discovered, "echo", name)
		}
	}
	if w.isFor(kubeflowv1.OpenMPI) && network.OneHost(j) {
		slots := int(w.Slots) * len(w.hosts(j))
		openMPI.Reset()
		discovered.Reset()
		fmt.Fprintf(&openMPI, "localhost slots=%d\n", slots)
		fmt.Fprintf(&discovered, "echo localhost:%d\n", slots)
	}
	const script = "#!/bin/sh\n"
	data := map[string]string{hostFile: hydra.String(), discoverFile: script + discovered.String()}
	if w.isFor(kubeflowv1.OpenMPI) {
		data[hostFile] = openMPI.String()
	}
	if !w.bySSH(network) {
		agent := fmt.Sprintf(`%sexec "${%s:-%s}" %s `, script, rsh.AgentVariable, job.AgentPath, cmdline.LocalCommand)
		data[hydraHostFile], data[rsh.PeersFile] = hydra.String(), peers.String()
		data[shellKey], data[serverFile] = agent+rsh.ShellCommand+` "$@"`+"\n", agent+rsh.ServeCommand+"\n"
		data[rankFile] = agent + rsh.RankCommand + ` "$@"` + "\n"
	}
	secret := &corev1.Secret{ObjectMeta: j.ChildMeta(w.SecretName), Type: corev1.SecretTypeSSHAuth}
	return []job.Attachment{
		{Object: &corev1.ConfigMap{ObjectMeta: j.ChildMeta(w.ConfigName), Data: data}},
		{Object: secret, Generate: func() error {
			private, public, err := rsh.NewKey()
			secret.Data = map[string][]byte{corev1.SSHAuthPrivateKey: private, publicKey: public}
			return err
		}},
	}, nil
}

// hosts lists the replicas that take ranks, in the order of those.
func (w mpiWiring) hosts(j *job.Job) []job.Replica {
	workers := slices.DeleteFunc(j.Replicas(), func(replica job.Replica) bool { return replica.Type != w.Worker })
	if w.LauncherWorks {
		return append([]job.Replica{{Type: w.Launcher}}, workers...)
	}
	return workers
}

// files is the volume at mpiFolder. All may read it, as the image's user is not known.
func (w mpiWiring) files(network job.Network) corev1.VolumeSource {
	readable, runnable := new(int32(0o444)), new(int32(0o555))
	config := &corev1.ConfigMapProjection{
		LocalObjectReference: corev1.LocalObjectReference{Name: w.ConfigName},
		Items:                []corev1.KeyToPath{{Key: hostFile, Path: hostFile}, {Key: discoverFile, Path: discoverFile, Mode: runnable}},
	}
	sources := []corev1.VolumeProjection{{ConfigMap: config}}
	if !w.bySSH(network) {
		config.Items = append(config.Items,
			corev1.KeyToPath{Key: hydraHostFile, Path: hydraHostFile}, corev1.KeyToPath{Key: rsh.PeersFile, Path: rsh.PeersFile},
			corev1.KeyToPath{Key: shellKey, Path: shellFile, Mode: runnable}, corev1.KeyToPath{Key: serverFile, Path: serverFile, Mode: runnable},
			corev1.KeyToPath{Key: rankFile, Path: rankFile, Mode: runnable})
		sources = append(sources, corev1.VolumeProjection{Secret: &corev1.SecretProjection{
			LocalObjectReference: corev1.LocalObjectReference{Name: w.SecretName},
			Items:                []corev1.KeyToPath{{Key: corev1.SSHAuthPrivateKey, Path: rsh.KeyFile}},
		}})
	}
	return corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: sources, DefaultMode: readable}}
}

func (w mpiWiring) sshKeys() corev1.VolumeSource {
	keys := &corev1.SecretVolumeSource{SecretName: w.SecretName, Items: []corev1.KeyToPath{
		{Key: corev1.SSHAuthPrivateKey, Path: "id_rsa"}, {Key: publicKey, Path: "id_rsa.pub"}, {Key: publicKey, Path: "authorized_keys"},
	}}
	// The files are root's. Its ssh refuses a key that others can read, and another user's must read it.
	if w.SSHPath == kubeflowv1.DefaultSSHAuthMountPath {
		keys.DefaultMode = new(int32(0o600))
	}
	return corev1.VolumeSource{Secret: keys}
}
