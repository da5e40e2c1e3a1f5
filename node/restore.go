package node

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/node/internal/datadir"
	"github.com/tenure/tenure/node/internal/replica"
	"github.com/tenure/tenure/ownership"
)

// RestoreConfig describes the new cluster that [Restore] or [Recover] makes.
// Errors name its fields as the flags of those commands.
type RestoreConfig struct {
	DataDir string
	// MinRevision is the least revision to start at. The default is the Unix time in microseconds.
	MinRevision uint64
	// HoldersStopped says that nothing still acts as an owner for the old cluster.
	// Otherwise the new one grants nothing for the longest TTL that was allowed.
	HoldersStopped bool
	// DryRun reports what would be done, and changes nothing.
	DryRun bool
	// Strategies are the old cluster's [Config.Strategies]. Only Recover needs them, to replay the log.
	Strategies []ownership.Strategy
}

// Contents says what a backup or a data directory holds.
type Contents struct {
	Cluster  string `json:"cluster"`
	Revision uint64 `json:"revision"`
	// Time is that of the last write.
	Time     time.Time `json:"time"`
	Keys     int       `json:"keys"`
	Entities int       `json:"entities"`
}

// Restoration is what [Restore] or [Recover] found, and made of it.
type Restoration struct {
	Old Contents `json:"old"`
	// New has no Cluster after a dry run.
	New Contents `json:"new"`
	// Members are those of the old cluster. None belongs to the new one.
	Members []string `json:"members"`
	// Term and Index are where a recovered node's Raft log ends. Of several
	// survivors, the one with the highest term, and then index, knows the most.
	Term  uint64 `json:"term,omitempty"`
	Index uint64 `json:"index,omitempty"`
	// Moratorium is how long the new cluster grants nothing.
	Moratorium api.Duration `json:"moratorium"`
	// Topic is the feed's, which stays the old cluster's until it is taken over.
	Topic string `json:"topic,omitempty"`
}

// VerifyBackup reads a backup to its end, and fails unless it is whole and sound.
func VerifyBackup(backup io.Reader) (Contents, error) {
	summary, err := fsm.Verify(backup)
	if err != nil {
		return Contents{}, fmt.Errorf("the backup %w", err)
	}
	return Contents(summary), nil
}

// Restore writes the data directory of a new one-node cluster, which [Open] starts
// under any name. It touches nothing unless the backup is sound and the directory has no data.
func Restore(backup io.Reader, config RestoreConfig) (Restoration, error) {
	if err := refuseData(config.DataDir); err != nil {
		return Restoration{}, err
	}
	machine := fsm.New(func(error) {})
	if err := machine.LoadBackup(backup); err != nil {
		return Restoration{}, fmt.Errorf("the backup %w; nothing was restored", err)
	}
	r, err := config.refound(machine)
	if err != nil || config.DryRun {
		return r, err
	}
	dir, err := datadir.Lock(config.DataDir)
	if err != nil {
		return r, err
	}
	defer dir.Close()
	if err := refuseData(config.DataDir); err != nil { // A node may have run meanwhile.
		return r, err
	}
	r.New.Cluster, err = install(dir, machine)
	return r, err
}

func refuseData(path string) error {
	if path != "" && datadir.Exists(path) {
		return fmt.Errorf("%s already holds a node's data; restore into an empty --data-dir", path)
	}
	return datadir.CheckReplaceable(path)
}

// Recover is [Restore] from a stopped node's own data, for a cluster that has lost its
// quorum for good. It may lack the last acknowledged writes, and hold some that never
// were. The old data stays in the subdirectory "former".
func Recover(config RestoreConfig) (Restoration, error) {
	noData := fmt.Errorf("%q holds no cluster's data; give the --data-dir of a node that has survived", config.DataDir)
	if config.DataDir == "" || !datadir.Exists(config.DataDir) {
		return Restoration{}, noData
	}
	dir, err := datadir.Lock(config.DataDir)
	if err != nil {
		return Restoration{}, err
	}
	defer dir.Close()
	if err := datadir.CheckReplaceable(config.DataDir); err != nil {
		return Restoration{}, err
	}
	machine := fsm.New(func(error) {}, config.Strategies...)
	last, err := replica.Replay(dir, machine)
	if err := cmp.Or(err, machine.Err()); err != nil {
		return Restoration{}, fmt.Errorf("this node cannot be recovered, so use another, or a backup: %w", err)
	}
	if machine.View().Cluster() == "" {
		return Restoration{}, noData
	}
	r, err := config.refound(machine)
	if r.Term, r.Index = last.Term, last.Index; err != nil || config.DryRun {
		return r, err
	}
	r.New.Cluster, err = install(dir, machine)
	return r, err
}

func (c RestoreConfig) refound(machine *fsm.Machine) (Restoration, error) {
	old := machine.View()
	r := Restoration{Old: Contents(old.Summary()), Members: []string{}, Topic: old.Feed().Topic}
	for _, member := range old.Ownership().Members() {
		if member.Status != api.Removed {
			r.Members = append(r.Members, member.Name)
		}
	}
	err := machine.Refound(fsm.Founding{Index: replica.SeedIndex, Now: time.Now(), MinRevision: c.MinRevision, HoldersStopped: c.HoldersStopped})
	view := machine.View()
	r.New, r.Moratorium = Contents(view.Summary()), api.Duration(view.Ownership().Moratorium())
	return r, err
}

// install returns the new cluster's id, which its first leader puts into the state as in any other.
func install(dir *datadir.Dir, machine *fsm.Machine) (cluster string, _ error) {
	err := dir.Replace(func(next *datadir.Dir) error {
		cluster = clusterID([]string{next.ID()})
		if err := next.SetCluster(cluster); err != nil {
			return err
		}
		return replica.Seed(next, machine)
	})
	return cluster, err
}
