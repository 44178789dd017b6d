package gpu

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const maxAsked = 64

// Request is what each worker asks for.
type Request struct {
	Count int
	// Model is in lower case, such as "l4" or the slice "mig-1g.10gb". Empty means any whole GPU.
	Model string
}

var requestForm = regexp.MustCompile(`^(?:(\d+)|([a-z](?:[a-z0-9._+-]{0,48}[a-z0-9])?)(?::(\d+))?)$`)

// bareProfile is a slice as nvidia-smi names it.
var bareProfile = regexp.MustCompile(`^\d+g\.\d+gb`)

// ParseRequest reads COUNT, MODEL or MODEL:COUNT.
func ParseRequest(text string) (Request, error) {
	if text = strings.ToLower(text); bareProfile.MatchString(text) {
		text = "mig-" + text
	}
	if match := requestForm.FindStringSubmatch(text); match != nil && match[2] != "all" && match[2] != "auto" {
		count, err := strconv.Atoi(match[1] + match[3])
		if match[1]+match[3] == "" {
			count, err = 1, nil
		}
		if err == nil && count <= maxAsked && !strings.HasPrefix(match[2], "nvidia-nvidia-") {
			return Request{Count: count, Model: Profile(strings.TrimPrefix(match[2], "nvidia-"))}, nil
		}
	}
	return Request{}, errors.New("give each worker's GPUs as a count up to 64, a model or a MIG slice: 1, L4:2 or mig-1g.10gb")
}

// String is what --gpus takes. A model such as 4090 needs its maker's name for that.
func (r Request) String() string {
	text := strings.TrimPrefix(r.Model+":"+strconv.Itoa(r.Count), ":")
	_, plainErr := ParseRequest(text)
	if _, err := ParseRequest("nvidia-" + text); plainErr != nil && err == nil {
		return "nvidia-" + text
	}
	return text
}

// Profile is empty unless the request is for slices.
func (r Request) Profile() string {
	if profile, isSlice := strings.CutPrefix(r.Model, "mig-"); isSlice {
		return profile
	}
	return ""
}

// Placement is what a pod must say to get what was requested.
type Placement struct {
	Resource corev1.ResourceName
	// Nodes is nil if any node with the resource will do.
	Nodes *corev1.NodeSelector
	// Room is how many workers the target can hold now, and Warning what the user should know.
	Room    int
	Warning string
}

type requirement = corev1.NodeSelectorRequirement

// Portable is the placement for a target of which nothing is known: the mixed
// strategy's slices, or a model by any of the labels that may name it.
func Portable(r Request) Placement { return anticipate(r, nil) }

// anticipate asks for a node that is yet to come, and keeps off the present ones that only look like it.
func anticipate(r Request, present []Offer) Placement {
	p := Placement{Resource: Whole}
	var anyOf map[string][]string
	if upper := strings.ToUpper(r.Model); r.Profile() != "" {
		p.Resource = corev1.ResourceName(slicePrefix + r.Profile())
	} else if r.Model != "" {
		onGKE := slices.DeleteFunc(slices.Clone(gkeModels), func(label string) bool { return !isModel(r.Model, label) })
		if len(onGKE) == 0 {
			onGKE = []string{"nvidia-" + r.Model, "nvidia-tesla-" + r.Model}
		}
		anyOf = map[string][]string{
			gkeModelLabel: onGKE, eksModelLabel: {r.Model}, karpenterModelLabel: {r.Model},
			productLabel: {"NVIDIA-" + upper, "Tesla-" + upper, upper},
		}
	}
	p.Nodes = selector(anyOf, keepOff(r, p.Resource, nil, present))
	return p
}

// Resolve places a request on what a target has. One that matches nothing is
// refused, unless the nodes that it needs may only be scaled to zero.
func Resolve(r Request, inventory Inventory) (Placement, error) {
	matching := slices.DeleteFunc(slices.Clone(inventory.Offers), func(o Offer) bool { return !o.serves(r) })
	matching = prefer(matching, func(o Offer) bool { return o.Taint == "" })
	matching = prefer(matching, func(o Offer) bool { return !o.Shared })
	if len(matching) == 0 {
		return unmatched(r, inventory)
	}
	// A pod can name only one resource, so it takes the one with most room.
	var p Placement
	room := map[corev1.ResourceName]int{}
	for _, offer := range matching {
		if room[offer.Resource] += offer.Nodes * (offer.PerNode / r.Count); room[offer.Resource] > p.Room {
			p.Resource, p.Room = offer.Resource, room[offer.Resource]
		}
	}
	matching = slices.DeleteFunc(matching, func(o Offer) bool { return o.Resource != p.Resource })
	p.Nodes = selectOffers(r, matching, inventory.Offers)
	if first := matching[0]; first.Taint != "" {
		p.Warning = fmt.Sprintf("the nodes for --gpus %s have the taint %s, so the job waits unless the cluster adds a toleration; add one to the manifest from --dry-run", r, first.Taint)
	} else if first.Shared {
		p.Warning = fmt.Sprintf("--gpus %s is a share of a device here, so other pods use its memory and its time too", r)
	}
	return p, nil
}

func (o Offer) serves(r Request) bool {
	// Two shares may be of one GPU, and GKE gives a pod one slice at most.
	if o.PerNode < r.Count || r.Count > 1 && (o.Shared || o.Labels[gkeSliceLabel] != "") || o.Profile != r.Profile() {
		return false
	}
	return r.Model == "" || r.Profile() != "" || o.namedBy(r) != ""
}

// namedBy returns the key of the label by which the offer is what was asked for.
func (o Offer) namedBy(r Request) string {
	switch {
	case r.Profile() != "" && o.Labels[gkeSliceLabel] != "":
		return gkeSliceLabel
	case r.Profile() != "":
		return productLabel
	}
	for _, key := range modelLabels {
		if isModel(r.Model, o.Labels[key]) {
			return key
		}
	}
	return ""
}

// prefer keeps the offers that are good, if there are any.
func prefer(offers []Offer, good func(Offer) bool) []Offer {
	if !slices.ContainsFunc(offers, good) {
		return offers
	}
	return slices.DeleteFunc(offers, func(o Offer) bool { return !good(o) })
}

// selectOffers selects the nodes of the chosen offers by labels, not names, so that new ones serve too.
func selectOffers(r Request, chosen, all []Offer) *corev1.NodeSelector {
	anyOf, resource := map[string][]string{}, chosen[0].Resource
	for _, offer := range chosen {
		if key := offer.namedBy(r); r.Model != "" && !IsSlice(resource) {
			anyOf[key] = append(anyOf[key], offer.Labels[key])
		}
	}
	return selector(anyOf, keepOff(r, resource, chosen, all))
}

// keepOff excludes the nodes, present or future, where the resource is a slice or a share that will not do.
func keepOff(r Request, resource corev1.ResourceName, chosen, all []Offer) []requirement {
	replicas, strategy := string(resource)+replicasSuffix, string(resource)+strategySuffix
	noShares := r.Count > 1 || len(chosen) > 0 && !chosen[0].Shared
	noneOf := map[string][]string{}
	avoid := func(key, value string) {
		// A node that shares only some of its devices, under another name, has these labels too.
		if value != "" && !slices.ContainsFunc(chosen, func(o Offer) bool { return o.Labels[key] == value }) {
			noneOf[key] = append(noneOf[key], value)
		}
	}
	for _, other := range all {
		if other.Resource != resource {
			continue
		}
		_, single, sharedProduct := splitProduct(other.Labels[productLabel])
		avoidShare := other.Shared && noShares
		for key, applies := range map[string]bool{
			productLabel:    single != "" && r.Profile() == "" || avoidShare && sharedProduct,
			gkeSharingLabel: avoidShare && r.Count == 1,
			replicas:        avoidShare && isSeveral(other.Labels[replicas]),
		} {
			if applies {
				avoid(key, other.Labels[key])
			}
		}
	}
	var absent []requirement
	without := func(key string) {
		absent = append(absent, requirement{Key: key, Operator: corev1.NodeSelectorOpDoesNotExist})
	}
	if r.Profile() == "" {
		without(gkeSliceLabel)
		without(singleLabel)
	}
	if r.Count > 1 {
		for _, value := range sharingStrategies {
			avoid(strategy, value)
		}
		if !IsSlice(resource) {
			without(gkeSharingLabel)
		}
	}
	return append(requirements(corev1.NodeSelectorOpNotIn, noneOf), absent...)
}

func unmatched(r Request, inventory Inventory) (Placement, error) {
	cause := fmt.Sprintf("no node has what --gpus %s asks for", r)
	switch empty := len(inventory.Offers) == 0; {
	case inventory.Fixed && empty:
		return Placement{}, errors.New(strings.TrimSpace(fmt.Sprintf("--gpus %s asks for a GPU, and this machine has none.\n%s", r, inventory.Describe())))
	case inventory.Fixed:
		return Placement{}, fmt.Errorf("this machine lacks what --gpus %s asks for. It has:\n%s", r, inventory.Describe())
	case !inventory.Autoscaled && !empty:
		return Placement{}, fmt.Errorf("%s. The cluster has:\n%s", cause, inventory.Describe())
	}
	p := anticipate(r, inventory.Offers)
	if inventory.GKE && r.Profile() != "" {
		if r.Count > 1 {
			return Placement{}, fmt.Errorf("GKE gives a pod one slice at most; ask for --gpus %s and more --workers", r.Model)
		}
		p = Placement{Resource: Whole, Nodes: selector(map[string][]string{gkeSliceLabel: {r.Profile()}}, nil)}
	}
	p.Warning = cause + ", so the job waits until one is added, as by an autoscaler"
	if len(inventory.Offers) > 0 {
		p.Warning += ". The cluster now has:\n" + inventory.Describe()
	} else if len(inventory.Notes) > 0 {
		p.Warning += ".\n" + inventory.Describe()
	}
	return p, nil
}

func requirements(operator corev1.NodeSelectorOperator, values map[string][]string) []requirement {
	var all []requirement
	for _, key := range slices.Sorted(maps.Keys(values)) {
		all = append(all, requirement{Key: key, Operator: operator, Values: slices.Compact(slices.Sorted(slices.Values(values[key])))})
	}
	return all
}

// selector wants one of the labels in anyOf, if there are any, and all of always.
func selector(anyOf map[string][]string, always []requirement) *corev1.NodeSelector {
	if len(anyOf)+len(always) == 0 {
		return nil
	}
	var terms []corev1.NodeSelectorTerm
	for _, one := range requirements(corev1.NodeSelectorOpIn, anyOf) {
		terms = append(terms, corev1.NodeSelectorTerm{MatchExpressions: append([]requirement{one}, always...)})
	}
	if len(terms) == 0 {
		terms = []corev1.NodeSelectorTerm{{MatchExpressions: always}}
	}
	return &corev1.NodeSelector{NodeSelectorTerms: terms}
}
