package cli

import (
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/trainyard-ml/trainyard/internal/framework"
)

// byteSize is the value of a flag that takes a size.
type byteSize int64

func (b *byteSize) String() string {
	return resource.NewQuantity(int64(*b), resource.BinarySI).String()
}
func (b *byteSize) Type() string { return "size" }

func (b *byteSize) Set(text string) error {
	quantity, ok := framework.ParseQuantity(text)
	// To Kubernetes, 500m is half a byte.
	if !ok || strings.HasSuffix(strings.TrimSuffix(text, "B"), "m") || quantity.CmpInt64(1<<60) > 0 {
		return errors.New("give a size such as 500Mi or 2Gi")
	}
	*b = byteSize(quantity.Value())
	return nil
}
