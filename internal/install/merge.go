package install

import (
	"maps"

	"github.com/trainyard-ml/trainyard/internal/store/s3"
)

// Over returns the earlier options with those of o whose flags were given.
// Naming one kind of store drops the earlier choices for the others.
func (o Options) Over(earlier Options, given func(flag string) bool) Options {
	merged := earlier
	merged.Image, merged.SwitchStore = o.Image, o.SwitchStore
	bucket, claim, sized := o.S3.URL != "", o.StorageClaim != "", o.StorageClass != "" || o.StorageSize != 0
	if claim || sized || given("s3-url") && !bucket {
		merged.S3, merged.S3Secret = s3.Location{}, ""
	}
	if bucket || sized {
		merged.StorageClaim = ""
	}
	if bucket || claim {
		merged.StorageClass, merged.StorageSize = "", 0
	}
	take(given("image-pull-secret"), &merged.PullSecret, o.PullSecret)
	take(given("replicas"), &merged.Replicas, o.Replicas)
	take(given("storage-class"), &merged.StorageClass, o.StorageClass)
	take(given("storage-size"), &merged.StorageSize, o.StorageSize)
	take(given("storage-claim"), &merged.StorageClaim, o.StorageClaim)
	take(given("s3-url"), &merged.S3.URL, o.S3.URL)
	take(given("s3-endpoint"), &merged.S3.Endpoint, o.S3.Endpoint)
	take(given("s3-region"), &merged.S3.Region, o.S3.Region)
	take(given("s3-secret"), &merged.S3Secret, o.S3Secret)
	take(given("retention"), &merged.Retention, o.Retention)
	take(given("notebook-idle-timeout"), &merged.IdleTimeout, o.IdleTimeout)
	take(given("package-index"), &merged.PackageIndex, o.PackageIndex)
	take(given("gang-scheduler"), &merged.GangScheduler, o.GangScheduler)
	take(given("observe"), &merged.Observe, o.Observe)
	take(given("no-queue"), &merged.NoQueue, o.NoQueue)
	take(given("no-placeholders"), &merged.NoPlaceholders, o.NoPlaceholders)

	// Each image is a choice of its own, and an empty one goes back to the built-in.
	merged.Images = map[string]string{}
	maps.Copy(merged.Images, earlier.Images)
	maps.Copy(merged.Images, o.Images)
	maps.DeleteFunc(merged.Images, func(_, image string) bool { return image == "" })
	return merged
}

func take[T any](given bool, option *T, value T) {
	if given {
		*option = value
	}
}
