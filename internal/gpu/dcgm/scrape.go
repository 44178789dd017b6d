package dcgm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/trainyard-ml/trainyard/internal/bounded"
	"github.com/trainyard-ml/trainyard/internal/gpu"
)

const (
	usualPort = 9400
	// scrapeTimeout is for all exporters together.
	scrapeTimeout = 3 * time.Second
	parallel      = 64
	maxPage       = 4 << 20
	// keepFor is well within the time between an exporter's own samples.
	keepFor = 5 * time.Second
)

// selectors find the GPU Operator's exporter, the chart's and GKE's.
var selectors = []string{"app=nvidia-dcgm-exporter", "app.kubernetes.io/name in (dcgm-exporter,gke-managed-dcgm-exporter)"}

// usualNamespaces are where administrators and clouds put an exporter.
var usualNamespaces = []string{"gpu-operator", "nvidia-gpu-operator", "gke-managed-system", "kube-system"}

var scraping = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true}, // and no proxy
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Scraper reads the exporters when it is asked.
type Scraper struct {
	Pods typedcorev1.PodInterface

	mutex    sync.Mutex
	at       time.Time
	readings map[string][]gpu.Reading
	err      error
}

// Read returns the readings by node, which must not be changed. The error words what is missing from them.
func (s *Scraper) Read(ctx context.Context) (map[string][]gpu.Reading, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if time.Since(s.at) > keepFor {
		// Others share the result, so one caller's leaving must not spoil it.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), scrapeTimeout)
		defer cancel()
		s.readings, s.err = s.scrapeAll(ctx)
		s.at = time.Now()
	}
	return s.readings, s.err
}

func (s *Scraper) scrapeAll(ctx context.Context) (map[string][]gpu.Reading, error) {
	addresses, err := s.find(ctx)
	if err != nil {
		return nil, err
	} else if len(addresses) == 0 {
		return nil, errors.New("the cluster runs no DCGM exporter")
	}
	var mutex sync.Mutex
	var group sync.WaitGroup
	readings, turns := map[string][]gpu.Reading{}, make(chan struct{}, parallel)
	for node, address := range addresses {
		turns <- struct{}{}
		group.Go(func() {
			page, failure := fetch(ctx, address)
			<-turns
			found := parse(page)
			mutex.Lock()
			defer mutex.Unlock()
			if failure != nil {
				err = fmt.Errorf("the DCGM exporter of node %s cannot be read by the operator: %w", node, failure)
			}
			readings[node] = found
		})
	}
	group.Wait()
	return readings, err
}

// find returns an exporter's address for each node that has one.
func (s *Scraper) find(ctx context.Context) (map[string]string, error) {
	var exporters []corev1.Pod
	for _, selector := range selectors {
		pods, err := s.Pods.List(ctx, metav1.ListOptions{LabelSelector: selector, ResourceVersion: "0"})
		if err != nil {
			return nil, fmt.Errorf("the DCGM exporters cannot be listed: %w", err)
		}
		for _, pod := range pods.Items {
			if owner := metav1.GetControllerOf(&pod); owner != nil && owner.Kind == "DaemonSet" {
				exporters = append(exporters, pod)
			}
		}
	}
	exporters, err := believed(exporters)
	if err != nil {
		return nil, err
	}
	addresses := map[string]string{}
	for _, pod := range exporters {
		if pod.Status.Phase == corev1.PodRunning && pod.Status.PodIP != "" {
			addresses[pod.Spec.NodeName] = net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(portOf(&pod)))
		}
	}
	return addresses, nil
}

// believed goes by namespace, since a pod's author chooses its labels and its owner.
// Exporters elsewhere count only if they have no rival, running or not.
func believed(exporters []corev1.Pod) ([]corev1.Pod, error) {
	var usual []corev1.Pod
	namespaces := map[string]bool{}
	for _, pod := range exporters {
		if namespaces[pod.Namespace] = true; slices.Contains(usualNamespaces, pod.Namespace) {
			usual = append(usual, pod)
		}
	}
	switch {
	case len(usual) > 0:
		return usual, nil
	case len(namespaces) > 1:
		return nil, fmt.Errorf("%d namespaces have DCGM exporters; keep one, or move the cluster's own to one of %s", len(namespaces), strings.Join(usualNamespaces, ", "))
	}
	return exporters, nil
}

func portOf(pod *corev1.Pod) int {
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if port.Name == "metrics" {
				return int(port.ContainerPort)
			}
		}
	}
	return usualPort
}

func fetch(ctx context.Context, address string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	response, err := scraping.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answers with status %d", response.StatusCode)
	}
	return readPage(response.Body)
}

// readPage keeps the whole lines of a page that is too long, as half a number would be a wrong one.
func readPage(body io.Reader) ([]byte, error) {
	page, err := bounded.ReadAll(body, maxPage)
	if errors.Is(err, bounded.ErrTooLarge) {
		return page[:bytes.LastIndexByte(page, '\n')+1], nil
	}
	return page, err
}
