package pipeline

import (
	"fmt"
	"regexp"
	"strconv"
	"time"
)

// TypeOfV1 gives the type that kfp 1.8 means by a name, if it checks that one.
func TypeOfV1(name any) Type {
	return map[string]Type{"Integer": Integer, "Float": Double, "Boolean": Boolean, "Bool": Boolean, "JsonArray": List, "JsonObject": Struct}[Text(name)]
}

// Seconds converts a number of them that may be absent.
func Seconds(count *int32) *time.Duration {
	if count == nil {
		return nil
	}
	return new(time.Duration(*count) * time.Second)
}

var isoDuration = regexp.MustCompile(`^P(?:(\d{1,2})Y)?(?:(\d{1,3})M)?(?:(\d{1,3})W)?(?:(\d{1,4})D)?(?:T(?:(\d{1,5})H)?(?:(\d{1,7})M)?(?:(\d{1,9})S)?)?$`)

// ParseStaleness reads kfp 1.8's longest age of a cached result.
func ParseStaleness(text string) (*time.Duration, error) {
	match := isoDuration.FindStringSubmatch(text)
	if match == nil {
		return nil, fmt.Errorf("%s is no duration; write it like P30D or PT12H", Excerpt(text))
	}
	const day = 24 * time.Hour
	var total time.Duration
	for i, unit := range []time.Duration{365 * day, 30 * day, 7 * day, day, time.Hour, time.Minute, time.Second} {
		count, _ := strconv.Atoi(match[i+1]) // a part that is left out is 0
		total += time.Duration(count) * unit
	}
	return &total, nil
}
