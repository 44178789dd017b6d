//go:build e2e

package e2e

import (
	"context"
	"errors"
	"os/exec"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const (
	bucketName       = "files"
	bucketIdentities = `{"identities":[{"name":"e2e","credentials":[{"accessKey":"key","secretKey":"secret"}],"actions":["Admin","Read","Write","List"]}]}`
)

// startSeaweedFS serves an empty bucket. Its usual ports are free, as the cluster's network is its own.
func (s *session) startSeaweedFS() *minio.Client {
	s.Helper()
	host, dir := s.ownAddress(), s.folderOf(files{"s3.json": bucketIdentities})
	weed := exec.CommandContext(s.Context(), "weed", "server", "-dir=.", "-ip="+host, "-ip.bind="+host, "-master.telemetry=false",
		"-master.volumeSizeLimitMB=64", "-volume.max=16", "-volume.minFreeSpace=0", "-filer.localSocket=filer.sock",
		"-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock")
	var output strings.Builder
	weed.Dir, weed.Env, weed.Stdout, weed.Stderr = dir, []string{"HOME=" + dir, "TMPDIR=" + dir}, &output, &output
	s.check(weed.Start())
	s.Cleanup(func() {
		if _ = weed.Wait(); s.Failed() {
			s.Log(output.String())
		}
	})
	client, err := minio.New(host+":8333", &minio.Options{Creds: credentials.NewStaticV4("key", "secret", "")})
	s.check(err)
	s.await(func() error {
		ctx, cancel := context.WithTimeout(s.Context(), awaitTimeout)
		defer cancel()
		_ = client.MakeBucket(ctx, bucketName, minio.MakeBucketOptions{}) // the write tells whether it worked
		_, err := client.PutObject(ctx, bucketName, "ready", strings.NewReader("yes"), 3, minio.PutObjectOptions{})
		return err
	})
	return client
}

func keepFilesInBucket(s *session) {
	bucket := s.startSeaweedFS()
	isInBucket := func() bool {
		found := false
		for object := range bucket.ListObjects(s.Context(), bucketName, minio.ListObjectsOptions{Prefix: "trainyard/", Recursive: true}) {
			s.check(object.Err)
			found = found || strings.Contains(object.Key, s.namespace)
		}
		return found
	}
	s.admin().in(operatorNamespace).kubectl("create", "secret", "generic", s.namespace,
		"--from-literal", "AWS_ACCESS_KEY_ID=key", "--from-literal", "AWS_SECRET_ACCESS_KEY=secret").ok()
	s.install(s.T, "--switch-store", "--s3-url", "s3://"+bucketName+"/trainyard", "--s3-endpoint", bucket.EndpointURL().String(), "--s3-secret", s.namespace)

	s.dir = s.folderOf(files{"train.sh": `echo trained; echo "weights $RANK" >"model-$RANK"`})
	s.runPlain("--workers", "2", "--name", "in-bucket", "--", "sh", "train.sh").ok()
	s.deleteWithKubectl("in-bucket")
	s.wantOutputs("in-bucket", files{"model-0": "weights 0\n", "model-1": "weights 1\n"})
	s.await(func() error {
		return contains(s.trainyard("logs", "in-bucket").ok(), "[master-0] trained\n", "[worker-0] trained\n")
	})
	if !isInBucket() {
		s.Error("the bucket holds nothing of the namespace")
	}

	s.trainyard("rm", "in-bucket").ok()
	s.await(func() error {
		if isInBucket() {
			return errors.New("rm left files in the bucket")
		}
		return nil
	})
}
