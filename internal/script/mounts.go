package script

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/trainyard-ml/trainyard/internal/job"
	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/workspace"
)

// dataDir holds the volumes that a script reaches through a link.
const dataDir = "/trainyard-data"

// Data is a folder of the submitter's, or a volume claim, and where the script finds it.
type Data struct {
	Folder, Claim string
	// Model, in place of those, has a name. ModelFolder is where one machine keeps it.
	Model       store.ModelRef
	ModelFolder store.ModelFolder
	ModelDigest store.Digest
	// Archive is the folder's snapshot, for a cluster.
	Archive store.Digest
	// Mount is absolute, or relative to the working folder.
	Mount    string
	ReadOnly bool
}

// ParseData reads PATH_OR_CLAIM:MOUNT, with an optional :ro. A name that is also
// a folder here is the folder, unless it is written claim/NAME.
func ParseData(text string) (Data, error) {
	var data Data
	text, data.ReadOnly = strings.CutSuffix(text, ":ro")
	colon := strings.LastIndexByte(text, ':')
	if colon < 1 || colon == len(text)-1 {
		return data, errors.New("write FOLDER:MOUNT or CLAIM:MOUNT, such as ./images:data or datasets:/data")
	}
	source := text[:colon]
	if err := data.setMount(text[colon+1:]); err != nil {
		return data, err
	}
	if rest, found := strings.CutPrefix(source, "~/"); found { // the shell leaves it after an equals sign
		home, _ := os.UserHomeDir()
		source = filepath.Join(home, rest)
	}
	claim, explicit := strings.CutPrefix(source, "claim/")
	isName := len(validation.IsDNS1123Subdomain(claim)) == 0
	info, err := os.Stat(source)
	switch {
	case isName && (explicit || err != nil):
		data.Claim = claim
		return data, nil
	case err != nil:
		return data, fmt.Errorf("there is no folder %s; give a folder of this machine, or the name of a volume claim", source)
	case !info.IsDir():
		return data, fmt.Errorf("%s is a file; give the folder that holds it", source)
	}
	data.Folder, err = filepath.Abs(source)
	return data, err
}

// ParseModel reads NAME[:VERSION]:MOUNT.
func ParseModel(text string) (data Data, err error) {
	colon := strings.LastIndexByte(text, ':')
	if last := text[colon+1:]; colon < 1 || strings.Count(text, ":") == 1 && (last == "latest" || len(last) > 1 && strings.TrimRight(last, "0123456789") == "v") || strings.Trim(last, "0123456789") == "" {
		return data, errors.New("write NAME:FOLDER or NAME:VERSION:FOLDER, such as digits:3:pretrained")
	} else if data.Model, err = store.ParseModelRef("", text[:colon]); err != nil {
		return data, err
	}
	err = data.setMount(text[colon+1:])
	return data, err
}

// Source says where it is from, for a job's origin.
func (d Data) Source() string {
	if d.Model.Name != "" {
		return d.Model.String() + "@" + string(d.ModelDigest)
	} else if d.Claim != "" {
		return "claim/" + d.Claim
	}
	return strings.TrimSuffix(d.Folder+"@"+string(d.Archive), "@")
}

func (d *Data) setMount(text string) error {
	if d.Mount = path.Clean(text); d.Mount == "." || path.Base(d.Mount) == ".." {
		return fmt.Errorf("mounted at %s it would hide the project; name a folder, such as data", d.Mount)
	}
	return checkMount(d.Mount)
}

func checkMount(target string) error {
	for _, own := range []string{podDir, toolDir, dataDir, tokenDir} {
		if target == "/" || strings.HasPrefix(target+"/", own+"/") {
			return fmt.Errorf("the job needs %s itself; mount it elsewhere, such as at /data", target)
		}
	}
	return nil
}

// checkMounts refuses two at one place, and a relative one that leaves the workspace or hides part of it.
func (j *Job) checkMounts() error {
	for i, data := range j.Data {
		if slices.ContainsFunc(j.Data[:i], func(other Data) bool { return other.Mount == data.Mount }) {
			return fmt.Errorf("--data or --model is given twice for %s; give each its own mount", data.Mount)
		}
		place := path.Join(workspace.ProjectFolder, j.Agent.Start, data.Mount)
		if !path.IsAbs(data.Mount) && (!filepath.IsLocal(place) || slices.Contains([]string{workspace.ProjectFolder, workspace.OutputFolder, workspace.OwnFolder}, place)) {
			return fmt.Errorf("--data cannot be shown at %s; give an absolute mount, or name a folder further up with --project", data.Mount)
		}
	}
	return nil
}

func (d Data) mount(p *pod, name string) {
	target := d.Mount
	if !path.IsAbs(target) {
		if target = path.Join(dataDir, name); d.Folder != "" && p.isProcess && !d.ReadOnly {
			p.link(d.Mount, d.Folder) // needs no mount namespace, which most users lack
			return
		}
		p.link(d.Mount, target)
	}
	switch {
	case d.Model.Name != "":
		d.mountModel(p, name, target)
	case d.Claim != "":
		p.mount(name, target, d.ReadOnly, corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: d.Claim, ReadOnly: d.ReadOnly}})
	case p.isLocal:
		p.mount(name, target, d.ReadOnly, hostPath(d.Folder, corev1.HostPathDirectory))
	default:
		p.mount(name, target, false, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
		p.agent.Unpack = append(p.agent.Unpack, string(d.Archive)+":"+target)
	}
}

// mountModel gives each replica a copy, so that none can change what was saved.
func (d Data) mountModel(p *pod, name, target string) {
	source := d.Model.String()
	if p.isProcess {
		source = string(d.ModelFolder)
	} else if p.isLocal {
		source = path.Join(toolDir, name)
		p.mount(name+"-saved", source, true, hostPath(string(d.ModelFolder), corev1.HostPathDirectory))
	}
	if !path.IsAbs(d.Mount) {
		name = job.MovablePrefix + name
	}
	p.mount(name, target, false, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	p.agent.Models = append(p.agent.Models, source+":"+target)
}

// Secret is a Secret whose keys become variables or, with a Mount, files.
type Secret struct{ Name, Mount string }

// ParseSecret reads NAME or NAME:MOUNT.
func ParseSecret(text string) (Secret, error) {
	name, mount, hasMount := strings.Cut(text, ":")
	switch {
	case len(validation.IsDNS1123Subdomain(name)) > 0:
		return Secret{}, errors.New("give the name of a Secret, not its content; make one with: kubectl create secret generic NAME --from-literal KEY=VALUE")
	case !hasMount:
		return Secret{Name: name}, nil
	case !path.IsAbs(mount):
		return Secret{}, errors.New("write NAME for variables, or NAME:/absolute/folder for files")
	}
	return Secret{name, path.Clean(mount)}, checkMount(path.Clean(mount))
}

func (s Secret) mount(p *pod, name string) {
	if s.Mount != "" {
		p.mount(name, s.Mount, true, corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: s.Name}})
		return
	}
	p.main.EnvFrom = append(p.main.EnvFrom, corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: s.Name}}})
}
