package web

import (
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/trainyard-ml/trainyard/internal/metrics"
)

func TestAThinnedCurveKeepsItsEndsAndSpikes(t *testing.T) {
	points := make([]metrics.Point, 1_000_003)
	for i := range points {
		points[i] = metrics.Point{Step: float64(i), Value: 1}
	}
	points[123_457].Value, points[123_458].Value, points[123_459].Value = 9, math.NaN(), -9
	kept := thin(points)
	text, err := json.Marshal(kept)
	if err != nil || len(kept) > 3*curveStretches+2 {
		t.Fatalf("kept %d points: %v", len(kept), err)
	}
	for _, want := range []string{`[[0,1],`, `[123457,9],[123458,"NaN"],[123459,-9]`, `[1000002,1]]`} {
		if !strings.Contains(string(text), want) {
			t.Errorf("%s is lost", want)
		}
	}
	if short := thin(points[:curveStretches]); len(short) != curveStretches {
		t.Errorf("a short curve keeps %d points", len(short))
	}
}
