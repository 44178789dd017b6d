//go:build e2e

package e2e

import (
	"path/filepath"
	"strings"
)

const echoArguments = `import os, pathlib, sys
from 도우미 import greeting
print(greeting, *sys.argv[1:], os.environ["NOTE"], sep="|")
pathlib.Path(f"결과 {os.environ['RANK']}.txt").write_text(greeting, encoding="utf-8")
`

func passOddNamesIntact(s *session) {
	s.dir = s.folderOf(files{
		"내 프로젝트 $(RANK)/학습 v2.py":         echoArguments,
		"내 프로젝트 $(RANK)/도우미.py":           `greeting = "안녕"`,
		"내 프로젝트 $(RANK)/.trainyardignore": "",
	})
	// Kubernetes would expand $(RANK), which the pods have, and halve $$.
	arguments := []string{`it's "quoted"`, "$(X)", "$(RANK)", "$$", "", "두 낱말", `\n`, "--workers"}
	flags := []string{"내 프로젝트 $(RANK)/학습 v2.py", "--workers", "2", "--env", "NOTE=$(RANK) 'a'", "--"}
	logs := s.runPlain(append(flags, arguments...)...).ok()
	s.wantFromBoth(logs, "안녕|"+strings.Join(arguments, "|")+"|$(RANK) 'a'")
	s.wantOutputs(s.onlyJob(), files{"결과 0.txt": "안녕", "결과 1.txt": "안녕"})
}

func passSecret(s *session) {
	s.dir = s.folderOf(files{"show.sh": `echo "the token is $API_TOKEN"`})
	command := []string{"--workers", "2", "--secret", "api", "--", "sh", "show.sh"}
	s.wantIn(s.runPlain(command...).exits(1).stderr, "no Secret api", "kubectl create secret")
	s.wantJobs()

	s.kubectl("create", "secret", "generic", "api", "--from-literal", "API_TOKEN=open-sesame").ok()
	s.wantFromBoth(s.runPlain(command...).ok(), "the token is open-sesame")
	if manifest := s.kubectl("get", "pytorchjob", s.onlyJob(), "-o", "yaml").ok(); strings.Contains(manifest, "open-sesame") {
		s.Errorf("the job holds the secret:\n%s", manifest)
	}
}

func repeatAfterEdit(s *session) {
	s.dir = s.folderOf(files{"train.py": "import sys, settings\nprint(settings.edition, sys.argv[1])\n", "settings.py": "edition = 'first'"})
	s.wantFromBoth(s.runPlain("train.py", "--workers", "2", "--name", "original", "--", "seed-7").ok(), "first seed-7")

	s.write(s.dir, files{"settings.py": "edition = 'second'"})
	s.wantFromBoth(s.trainyard("run", "--again", "original", "--name", "repeat").ok(), "first seed-7")
	original, repeat := s.job("original").Origin, s.job("repeat").Origin
	if repeat.Code != original.Code || repeat.Repeats != "original" {
		s.Errorf("the repeat comes from %+v, and the original from %+v", repeat, original)
	}
	s.wantFromBoth(s.runPlain("train.py", "--workers", "2", "--", "seed-8").ok(), "second seed-8")
}

func shipCodeAndDataOnce(s *session) {
	s.dir = s.folderOf(files{
		"show.sh": `echo "$(cat images/labels.txt) beside" $(LC_ALL=C ls -A)`, ".gitignore": "raw/\n", ".env": "KEY=private", "raw/large.bin": "0",
	})
	data := s.folderOf(files{"labels.txt": "cat,dog"})
	command := []string{"--workers", "2", "--data", data + ":images", "--", "sh", "show.sh"}
	const seen = " beside .gitignore images show.sh"

	first := s.runPlain(command...)
	s.wantFromBoth(first.ok(), "cat,dog"+seen)
	s.wantIn(first.stderr, "Staying behind: raw/, .env.", "Sending the code", "Sending the data")

	// What stays behind does not count as a change.
	s.write(filepath.Join(s.dir, "raw"), files{"large.bin": "1"})
	second := s.runPlain(command...)
	s.wantFromBoth(second.ok(), "cat,dog"+seen)
	s.wantIn(second.stderr, "The code is unchanged", "The data is unchanged")
	if strings.Contains(second.stderr, "Sending") {
		s.Errorf("the second run uploaded something:\n%s", second)
	}
}
