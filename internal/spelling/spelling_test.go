package spelling

import "testing"

func TestClosest(t *testing.T) {
	known := []string{"image", "imagePullPolicy", "args", "env", "PS"}
	for word, want := range map[string]string{"iamge": "image", "image_pull_policy": "imagePullPolicy", "arg": "args", "ps": "PS", "gpu": "", "": "", "volumes": ""} {
		if got := Closest(word, known); got != want {
			t.Errorf("Closest(%q) = %q, want %q", word, got, want)
		}
	}
}
