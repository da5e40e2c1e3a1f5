package kafkatest

import "github.com/twmb/franz-go/pkg/kfake"

// standIn is kfake, in this process.
type standIn struct {
	port    int
	dir     string
	cluster *kfake.Cluster
}

func (s *standIn) start() (exited <-chan struct{}, err error) {
	s.cluster, err = kfake.NewCluster(kfake.Ports(s.port), kfake.DataDir(s.dir))
	return nil, err
}

func (s *standIn) stop() error {
	s.cluster.Close()
	return nil
}

func (s *standIn) kill()             { s.cluster.Close() }
func (s *standIn) freeze() error     { return errMissingTool }
func (s *standIn) thaw() error       { return errMissingTool }
func (s *standIn) lastWords() string { return "" }
