package python

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// readPoetry reads [tool.poetry.dependencies], as far as it names versions on an index.
func (d *dependencyReader) readPoetry(at place, table map[string]any, marker string) error {
	for _, name := range slices.Sorted(maps.Keys(table)) {
		fields, isTable := table[name].(map[string]any)
		if !isTable {
			fields = map[string]any{"version": table[name]}
		}
		if fields["optional"] == true {
			continue
		}
		constraint, hasVersion := fields["version"].(string)
		versions, understood := poetryVersions(constraint)
		if !hasVersion || !understood || fields["source"] != nil || fields["python"] != nil || fields["platform"] != nil {
			d.warn(at, "Poetry's entry for %s is not read; write a requirements.txt with `poetry export`", name)
			continue
		}
		if name == "python" {
			if err := d.requirePython(at, versions); err != nil {
				return err
			}
			continue
		}
		condition, _ := fields["markers"].(string)
		r, err := parseAt(at, name+"["+strings.Join(stringsOf(fields["extras"]), ",")+"]"+versions+";"+condition)
		if err != nil {
			return err
		}
		d.requirements = append(d.requirements, r.under(marker))
	}
	return nil
}

// poetryVersions words ^1.2, ~1.2, 1.2 and * as PEP 440 does.
func poetryVersions(constraint string) (string, bool) {
	var clauses []string
	for clause := range strings.SplitSeq(strings.ReplaceAll(constraint, " ", ""), ",") {
		switch {
		case clause == "" || clause == "*":
			continue
		case clause[0] == '^' || clause[0] == '~' && !strings.HasPrefix(clause, "~="):
			numbers := release(clause[1:])
			raised := min(1, len(numbers)-1)
			if clause[0] == '^' {
				raised = slices.IndexFunc(numbers, func(number string) bool { return number != "0" })
			}
			if raised < 0 {
				raised = len(numbers) - 1
			}
			last, _ := strconv.Atoi(numbers[raised])
			clause = ">=" + clause[1:] + ",<" + strings.Join(append(numbers[:raised], strconv.Itoa(last+1)), ".")
		case isNameByte(clause[0]):
			clause = "==" + clause
		}
		clauses = append(clauses, clause)
	}
	versions := strings.Join(clauses, ",")
	_, err := parseSpecifiers(versions)
	return versions, err == nil
}
