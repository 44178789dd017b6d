package store

import (
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/trainyard-ml/trainyard/internal/observe"
)

// Format numbers the layout. Changing what a key holds takes a new one.
const Format = 1

// The layout, which docs/storage.md describes.
const (
	formatKey      = "format"
	archivesFolder = "archives"
	recordsFolder  = "records"
	jobsFolder     = "jobs"
	cacheFolder    = "cache"
	modelsFolder   = "models"
	versionsFolder = "model-versions"
	modelRecord    = "model.json"
)

func archiveKey(namespace string, digest Digest) string {
	return path.Join(archivesFolder, namespace, digest.digits()+".tar")
}

func (j Job) recordKey() string { return path.Join(recordsFolder, j.Namespace, j.Name, j.UID+".json") }

func (j Job) folder() string { return path.Join(jobsFolder, j.Namespace, j.Name, j.UID) }

func (j Job) outputsFolder() string { return path.Join(j.folder(), "outputs") }

func (j Job) outputsKey(replica string) string { return path.Join(j.outputsFolder(), replica+".json") }

func (j Job) journalsFolder() string { return path.Join(j.folder(), "checkpoints") }

func outputShelf(j Job, replica string) shelf {
	return shelf{j, replica, "output", j.outputsKey(replica), path.Join(j.folder(), "content", replica)}
}

func checkpointShelf(j Job, replica string) shelf {
	return shelf{j, replica, "checkpoint file", path.Join(j.journalsFolder(), replica+".json"), path.Join(j.folder(), "checkpoint-content", replica)}
}

func (s shelf) key(digest Digest) string { return path.Join(s.folder, digest.digits()) }

func (j Job) reportsFolder() string { return path.Join(j.folder(), "observations") }

// reportKey sorts a replica's runs from the earliest to the latest.
func (j Job) reportKey(report observe.Report) string {
	return path.Join(j.reportsFolder(), report.Replica, fmt.Sprintf("%010d_%015d.json", report.Attempt, report.Started.UnixMilli()))
}

func (j Job) batchesFolder() string { return path.Join(j.folder(), "steps") }

func (j Job) batchKey(number int) string {
	return path.Join(j.batchesFolder(), fmt.Sprintf("%010d.json", number))
}

func (j Job) resultsFolder() string { return path.Join(j.folder(), "cached") }

func resultKey(namespace, key string) string { return path.Join(cacheFolder, namespace, key+".json") }

func (r ModelRef) key(file string) string {
	return path.Join(modelsFolder, r.Namespace, r.Name, strconv.Itoa(r.Version), file)
}

func (r ModelRef) claimsFolder() string { return path.Join(versionsFolder, r.Namespace, r.Name) }

func (r ModelRef) claimKey(id string) string {
	return path.Join(r.claimsFolder(), fmt.Sprintf("%d_%s", r.Version, id))
}

func (j Job) logsFolder() string { return path.Join(j.folder(), "logs") }

func (j Job) logFolder(log Log) string { return path.Join(j.logsFolder(), log.ID()) }

func (j Job) chunkKey(log Log, number int) string {
	return path.Join(j.logFolder(log), fmt.Sprintf("%08d", number))
}

// ID names a log within its job, in keys and in URLs.
func (l Log) ID() string {
	role := "side"
	if l.Main {
		role = "main"
	}
	return fmt.Sprintf("%d_%s_%d_%s_%s_%d_%s", l.Attempt, l.Replica, l.PodCreated, l.Pod, l.Container, l.Run, role)
}

// ParseLogID is the reverse of ID.
func ParseLogID(id string) (Log, error) {
	if parts := strings.Split(id, "_"); len(parts) == 7 {
		log := Log{Replica: parts[1], Pod: parts[3], Container: parts[4], Main: parts[6] == "main"}
		// What is not a number fails the comparison below.
		log.Attempt, _ = strconv.Atoi(parts[0])
		log.PodCreated, _ = strconv.ParseInt(parts[2], 10, 64)
		log.Run, _ = strconv.Atoi(parts[5])
		if log.ID() == id {
			return log, log.Validate()
		}
	}
	return Log{}, fmt.Errorf("%w: %.300q is not the ID of a log; give ATTEMPT_REPLICA_PODCREATED_POD_CONTAINER_RUN_ and main or side", ErrInvalid, id)
}
