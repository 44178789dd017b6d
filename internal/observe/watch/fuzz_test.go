package watch

import (
	"strings"
	"testing"
)

func FuzzAGroupLiesUnderItsMount(f *testing.F) {
	f.Add("0::/a/b\n3:cpu,cpuacct:/docker/c\n4:memory:/../d\n", "/docker")
	f.Fuzz(func(t *testing.T, memberships, root string) {
		root = strings.Join(strings.Fields("/"+root), "")
		mounts := "1 2 0:3 / /sys/unified rw - cgroup2 none rw\n1 2 0:4 " + root + " /sys/cpu rw - cgroup none rw,cpu,memory\n"
		for controller, folder := range parseGroup(memberships, mounts, "") {
			if want := map[bool]string{true: "/sys/unified/", false: "/sys/cpu/"}[controller == unified]; !strings.HasPrefix(folder+"/", want) {
				t.Errorf("%q is at %s", controller, folder)
			}
		}
	})
}
