package pb

import "github.com/tenure/tenure/api"

// NewFeedStatus converts the feed's status, less its topic.
func NewFeedStatus(s api.FeedStatus) *FeedStatus {
	return &FeedStatus{
		State: string(s.State), PublishedRevision: s.PublishedRevision, Error: s.Error,
		Problems: each(s.Problems, func(p api.FeedProblem) *FeedStatus_Problem {
			return &FeedStatus_Problem{Cause: string(p.Cause), Topic: p.Topic, Message: p.Message}
		}),
	}
}

// API converts the status of the feed with that main topic back.
func (s *FeedStatus) API(topic string) api.FeedStatus {
	out := api.FeedStatus{State: api.FeedState(s.GetState()), Topic: topic, PublishedRevision: s.GetPublishedRevision(), Error: s.GetError()}
	for _, p := range s.GetProblems() {
		out.Problems = append(out.Problems, api.FeedProblem{Cause: api.FeedCause(p.Cause), Topic: p.Topic, Message: p.Message})
	}
	return out
}
