package install

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/trainyard-ml/trainyard/deploy"
	"github.com/trainyard-ml/trainyard/internal/store/s3"
)

var bucket = s3.Location{URL: "s3://bucket/files", Region: "north"}

func TestOptionsThatAreRefused(t *testing.T) {
	for want, options := range map[string]Options{
		"has no key":              {Images: map[string]string{"caffe": "i"}},
		"does not name an image":  {Images: map[string]string{"none": "A B"}},
		"may hold no credentials": {PackageIndex: "https://me:hunter2@example.com/simple"},
		"is not a URL":            {PackageIndex: "me:hunter2@example.com"},
		"name of a scheduler":     {GangScheduler: "--all"},
		"is negative":             {Retention: metav1.Duration{Duration: -time.Hour}},
		"not both":                {S3: bucket, StorageClass: "fast"},
		"need --s3-url":           {S3Secret: "keys"},
		"not the URL of a bucket": {S3: s3.Location{URL: "bucket"}},
		"leave out --storage":     {StorageClaim: "mine", StorageSize: 1},
		"ReadWriteMany":           {Replicas: 2},
		"is not the name of a":    {StorageClaim: "My Claim"},
	} {
		options.Image = "operator"
		if got := fmt.Sprint(options.Validate()); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("got %s, want %q", got, want)
		}
	}
}

func TestFlagsThatAreLeftOutKeepTheirValues(t *testing.T) {
	inBucket := Options{Replicas: 2, S3: bucket, S3Secret: "keys", PackageIndex: "https://example.com"}
	for _, test := range []struct {
		flags                string
		earlier, given, want Options
	}{
		{"", inBucket, Options{Replicas: 1}, inBucket},
		{"package-index replicas", inBucket, Options{Replicas: 1}, Options{Replicas: 1, S3: bucket, S3Secret: "keys"}},
		{"no-queue", Options{GangScheduler: "volcano", NoQueue: true, NoPlaceholders: true}, Options{}, Options{GangScheduler: "volcano", NoPlaceholders: true}},
		{"storage-claim", inBucket, Options{StorageClaim: "c"}, Options{Replicas: 2, StorageClaim: "c", PackageIndex: inBucket.PackageIndex}},
		{"storage-size", Options{StorageClass: "fast"}, Options{StorageSize: 9}, Options{StorageClass: "fast", StorageSize: 9}},
		{"s3-url s3-region", Options{StorageClass: "fast"}, Options{S3: bucket}, Options{S3: bucket}},
		{
			"default-image", Options{Images: map[string]string{"none": "a", "pytorch": "b"}},
			Options{Images: map[string]string{"none": "", "tensorflow": "c"}}, Options{Images: map[string]string{"pytorch": "b", "tensorflow": "c"}},
		},
	} {
		got := test.given.Over(test.earlier, func(flag string) bool { return slices.Contains(strings.Fields(test.flags), flag) })
		if diff := cmp.Diff(test.want, got, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("with flags %q:\n%s", test.flags, diff)
		}
	}
}

func rendered(t *testing.T, options Options) (text string) {
	objects, err := Objects(options)
	if err != nil {
		t.Fatal(err)
	}
	for _, object := range slices.DeleteFunc(objects, isJobCRD) {
		data, err := yaml.Marshal(object.Object)
		if err != nil {
			t.Fatal(err)
		}
		text += fmt.Sprintf("# %s %s\n%s", object.GetKind(), object.GetName(), data)
	}
	return text
}

func TestWhatIsInstalled(t *testing.T) {
	for _, test := range []struct {
		options Options
		inOrder []string
		absent  string
	}{
		{Options{}, []string{
			"# ValidatingAdmissionPolicyBinding", "# CustomResourceDefinition logins", "# RoleBinding trainyard-user",
			"storage: 20Gi", "replicas: 1", "type: Recreate", "--store=/var/lib/trainyard/store", "containerPort: " + deploy.FilesURL[strings.LastIndex(deploy.FilesURL, ":")+1:], "claimName: trainyard-store",
		}, "--retention"},
		{Options{StorageClaim: "shared", Replicas: 2}, []string{"replicas: 2", "type: RollingUpdate", "claimName: shared"}, "# PersistentVolumeClaim"},
		{
			Options{Image: "ours", S3: bucket, S3Secret: "keys", Retention: metav1.Duration{Duration: time.Hour}, Images: map[string]string{"none": "plain"}},
			[]string{"agentImage: ours", "image.none: plain", "--store=s3://bucket/files", "--s3-region=north", "--retention=1h", "name: keys", "image: ours"}, "olumeClaim",
		},
	} {
		text := rendered(t, test.options)
		if strings.Contains(text, test.absent) {
			t.Errorf("%+v has %q", test.options, test.absent)
		}
		for _, part := range test.inOrder {
			var found bool
			if _, text, found = strings.Cut(text, part); !found {
				t.Fatalf("%+v lacks %q, or has it too early", test.options, part)
			}
		}
	}
}
