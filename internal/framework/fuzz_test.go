package framework_test

import (
	"testing"

	"github.com/trainyard-ml/trainyard/internal/framework"
	"github.com/trainyard-ml/trainyard/internal/fuzztest"
)

func FuzzParseQuantity(f *testing.F) {
	fuzztest.Texts(f, "16 GiB", "0.5", "1e99", "1e-999999999", "500m")
	f.Fuzz(func(t *testing.T, text string) {
		// Kubernetes works a quantity out to its last digit, however many its exponent asks for.
		if quantity, ok := framework.ParseQuantity(text); ok && (quantity.Sign() <= 0 || len(quantity.AsDec().String()) > 250) {
			t.Errorf("got %v", &quantity)
		}
	})
}
