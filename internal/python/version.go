package python

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"deps.dev/util/semver"
)

// specifier is one clause of PEP 440, such as >=2.1.
type specifier struct{ operator, version string }

// specifiers all have to hold.
type specifiers []specifier

func parseSpecifiers(text string) (specifiers, error) {
	var parsed specifiers
	for clause := range strings.SplitSeq(text, ",") {
		if clause = strings.TrimSpace(clause); clause == "" {
			continue
		}
		version := strings.TrimLeft(clause, "<>=!~")
		s := specifier{clause[:len(clause)-len(version)], strings.TrimSpace(version)}
		if !s.isValid() {
			return nil, fmt.Errorf("%q is not a version such as ==2.1, >=2.1 or ~=2.1", clause)
		}
		parsed = append(parsed, s)
	}
	return parsed, nil
}

func (s specifier) isValid() bool {
	// Old packages say >=3.6.*, and installers forgive it.
	version := strings.TrimSuffix(s.version, ".*")
	switch s.operator {
	case "===":
		return version != ""
	case "~=":
		return isVersion(version) && len(release(version)) > 1
	case "==", "!=", "<=", ">=", "<", ">":
		return isVersion(version)
	}
	return false
}

func isVersion(text string) bool {
	_, err := semver.PyPI.Parse(text)
	return err == nil && !strings.ContainsAny(text, "* ")
}

// allow accepts pre-releases too, as installers do for what is installed already.
func (all specifiers) allow(version string) bool {
	return !slices.ContainsFunc(all, func(s specifier) bool { return !s.allows(version) })
}

// allows leaves the order of versions to the library. Its constraints are not used,
// as they are for choosing among releases and refuse such as 2.1.0+cpu for ==2.1.0.
func (s specifier) allows(version string) bool {
	if s.operator == "===" {
		return strings.EqualFold(version, s.version)
	}
	if !isVersion(version) {
		return false
	}
	wanted, isPrefix := strings.CutSuffix(s.version, ".*")
	if !strings.Contains(wanted, "+") {
		version, _, _ = strings.Cut(version, "+")
	}
	order := semver.PyPI.Compare(version, wanted)
	base := func(v string) string { return strings.Join(release(v), ".") }
	sameRelease := semver.PyPI.Compare(base(version), base(wanted)) == 0
	switch s.operator {
	case "==", "!=":
		equal := order == 0 || isPrefix && startsWith(version, release(wanted))
		return equal == (s.operator == "==")
	case "~=":
		prefix := release(wanted)
		return order >= 0 && startsWith(version, prefix[:len(prefix)-1])
	case "<=":
		return order <= 0
	case ">=":
		return order >= 0
	case "<": // 2.0rc1 is not before 2.0
		return order < 0 && (!sameRelease || semver.PyPI.Compare(wanted, base(wanted)) != 0)
	default: // nor 2.0.post1 after it
		return order > 0 && (!sameRelease || semver.PyPI.Compare(wanted, base(wanted)) != 0)
	}
}

// release returns the numbers of a version: 2, 1 and 0 of 2.1.0rc1.
func release(version string) []string {
	version = strings.TrimLeft(version[strings.Index(version, "!")+1:], "vV")
	suffix := strings.TrimLeft(version, "0123456789.")
	return strings.Split(strings.TrimSuffix(version[:len(version)-len(suffix)], "."), ".")
}

func startsWith(version string, prefix []string) bool {
	numbers := append(release(version), make([]string, len(prefix))...)
	return slices.EqualFunc(numbers[:len(prefix)], prefix, func(a, b string) bool {
		x, _ := strconv.Atoi(a)
		y, _ := strconv.Atoi(b)
		return x == y
	})
}
