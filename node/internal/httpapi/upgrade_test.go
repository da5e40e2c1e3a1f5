package httpapi

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestTheIdempotencyKeysOfEveryFormatAreHonoured(t *testing.T) {
	backups, err := filepath.Glob("../../../internal/testutil/upgrade/testdata/format-*/backup")
	if err != nil || len(backups) == 0 {
		t.Fatalf("found the backups %q, %v", backups, err)
	}
	for _, path := range backups {
		backup, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		f := newFixture(t)
		backend := f.backend
		if err := backend.LoadBackup(bytes.NewReader(backup)); err != nil {
			t.Fatal(err)
		}
		written := backend.View().Summary().Time
		backend.Now = func() time.Time { return written }
		for _, layer := range []string{"snapshot", "log"} {
			f.want(200, "revision", "PUT /v1/kv?key=%2F"+layer+"%2Ftext", "first", "Idempotency-Key: "+layer)
			f.want(200, "second", "GET /v1/kv/"+layer+"/text", "")
		}
	}
}
