//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard-ml/trainyard/test/chaos"
)

const (
	smallClaim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: small},
  spec: {storageClassName: small, accessModes: [ReadWriteMany], resources: {requests: {storage: 1Mi}}}}`
	sharedVolume = `{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s},
  spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteMany], hostPath: {path: %[2]q}, claimRef: {namespace: %[1]s, name: shared}}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: shared},
  spec: {storageClassName: "", volumeName: %[1]s, accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}`
	// nodeGivenUp is a little more than Kubernetes takes to mark a silent node of the test cluster.
	nodeGivenUp = 35 * time.Second
)

// clusterChaos leaves the operator with two replicas, and its store on the test cluster's small volume.
func clusterChaos(d dose) scenario {
	return scenario{"fault-chaos", func(s *session) {
		c := s.newChaosRun(d)
		c.disk = s.kubectl("get", "pv", "small", "-o", "jsonpath={.spec.hostPath.path}").ok()
		s.create(fmt.Sprintf(sharedVolume, s.namespace, c.shared))
		s.kubectl("create", "namespace", operatorNamespace) // it may be there
		s.in(operatorNamespace).create(smallClaim)
		s.install(s.T, "--switch-store", "--storage-claim", "small", "--replicas", "2")
		c.advertise("1")
		c.advertise("2")
		harms := append(c.podHarms(),
			harm{chaos.Kind{Name: "kill-operator", Weight: 4}, "operator", c.killOperator},
			harm{chaos.Kind{Name: "change-leader", Weight: 5}, "operator", c.changeLeader},
			harm{chaos.Kind{Name: "restart-api-server", Weight: 3}, "API server", c.restartAPIServer},
			harm{chaos.Kind{Name: "cut-off-store", Weight: 4, MaxHold: 8 * time.Second}, "store", c.cutOffStore},
			harm{chaos.Kind{Name: "lock-store-volume", Weight: 4, MaxHold: 8 * time.Second}, "store", c.lockStoreVolume},
			harm{chaos.Kind{Name: "fill-disk", Weight: 4, MaxHold: 8 * time.Second}, "store", c.fillDisk},
		)
		if d.short {
			c.play(1500*time.Millisecond, append(harms, harm{chaos.Kind{Name: "kill-node", Weight: 1}, "node", c.killNode}))
			return
		}
		c.play(4*time.Second, append(harms,
			harm{chaos.Kind{Name: "kill-node", Weight: 2, MaxHold: 2 * nodeGivenUp}, "node", c.killNode},
			harm{chaos.Kind{Name: "cut-off-node", Weight: 1, MaxHold: 10 * time.Second}, "node", c.cutOffNode},
		))
	}}
}

// advertise waits for the API server, which another fault may have hit.
func (c *chaosRun) advertise(node string) {
	c.await(func() error {
		return c.command(c.testcluster, "advertise", node, fmt.Sprintf("nvidia.com/%s=%d", chaosDevice, chaosDevices/2)).failure()
	})
}

func (r result) failure() error {
	if r.status != 0 {
		return errors.New(r.String())
	}
	return nil
}

// leader returns the operator's pod that holds the lease, and its process.
func (c *chaosRun) leader() (*corev1.Pod, process, error) {
	lease, err := c.api.CoordinationV1().Leases(operatorNamespace).Get(c.Context(), "trainyard-operator", metav1.GetOptions{})
	if err != nil {
		return nil, process{}, err
	}
	if lease.Spec.HolderIdentity == nil || time.Since(lease.Spec.RenewTime.Time) > 3*time.Second {
		return nil, process{}, errNoVictim
	}
	name, _, _ := strings.Cut(*lease.Spec.HolderIdentity, "_")
	pod, err := c.api.CoreV1().Pods(operatorNamespace).Get(c.Context(), name, metav1.GetOptions{})
	if err != nil {
		return nil, process{}, err
	}
	found := processesWhere(func(p process) bool {
		return filepath.Base(p.args[0]) == "trainyard-operator" && strings.Contains(p.read("cgroup"), string(pod.UID))
	})
	if len(found) == 0 || pod.DeletionTimestamp != nil {
		return nil, process{}, errNoVictim
	}
	return pod, found[0], nil
}

// awaitNewLeader heals a fault of the leader by seeing the lease change hands.
func (c *chaosRun) awaitNewLeader(old process) func() {
	return func() {
		c.await(func() error {
			_, current, err := c.leader()
			if err == nil && current.pid == old.pid {
				return errors.New("the operator's leader has not changed")
			}
			return err
		})
	}
}

func (c *chaosRun) killOperator(chaos.Fault) (func(), error) {
	_, leader, err := c.leader()
	if err != nil {
		return nil, err
	}
	return c.awaitNewLeader(leader), syscall.Kill(leader.pid, syscall.SIGKILL)
}

func (c *chaosRun) changeLeader(chaos.Fault) (func(), error) {
	pod, leader, err := c.leader()
	if err != nil {
		return nil, err
	}
	return c.awaitNewLeader(leader), c.api.CoreV1().Pods(operatorNamespace).Delete(c.Context(), pod.Name, metav1.DeleteOptions{})
}

func (c *chaosRun) restartAPIServer(chaos.Fault) (func(), error) {
	return nil, c.command(c.testcluster, "restart-apiserver").failure()
}

// cutOffStore keeps pods and commands from the operator's server.
func (c *chaosRun) cutOffStore(chaos.Fault) (func(), error) {
	return func() { c.command(c.testcluster, "reconnect-port", "8082").ok() }, c.command(c.testcluster, "cut-port", "8082").failure()
}

// lockStoreVolume keeps the operator, which is not root, from its own files.
func (c *chaosRun) lockStoreVolume(chaos.Fault) (func(), error) {
	return func() { c.check(os.Chmod(c.disk, 0o777)) }, os.Chmod(c.disk, 0)
}

// hitNode2 waits until something trains there.
func (c *chaosRun) hitNode2(fault chaos.Fault, command string) error {
	pods, err := c.listPods(c.namespace)
	if !slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		return pod.Spec.NodeName == "node2" && pod.Status.Phase == corev1.PodRunning
	}) {
		return errors.Join(err, errNoVictim)
	}
	c.aim(fault, chaos.AnyPod)
	return c.command(c.testcluster, command, "2").failure()
}

// killNode may boot it again before Kubernetes has given it up, or after.
func (c *chaosRun) killNode(fault chaos.Fault) (func(), error) {
	return func() {
		c.command(c.testcluster, "start-node", "2").ok()
		c.advertise("2") // a kubelet that starts forgets them
	}, c.hitNode2(fault, "kill-node")
}

// cutOffNode lasts until its pods have been replaced. Those then get back to the store before their kubelet can stop them.
func (c *chaosRun) cutOffNode(fault chaos.Fault) (func(), error) {
	return func() {
		pause(c.Context(), nodeGivenUp)
		c.command(c.testcluster, "reconnect-node", "2", "pods").ok()
		pause(c.Context(), 12*time.Second) // an agent gives a connection 10 s
		c.command(c.testcluster, "reconnect-node", "2").ok()
	}, c.hitNode2(fault, "cut-node")
}
