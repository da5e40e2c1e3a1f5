package httpapi

import "context"

// backup streams one view. If it is cut short it lacks its last frame, so no reader takes it for whole.
func (a *API) backup(ctx context.Context, c *call) error {
	view, err := c.read(ctx)
	if err != nil {
		return err
	}
	ctx, s, done := a.openStream(c, "application/octet-stream", dumpBufferBytes)
	defer done()
	ctx, cancel := context.WithTimeout(ctx, dumpTimeout)
	defer cancel()
	s.err = view.WriteBackup(writerFunc(func(p []byte) (int, error) {
		s.bytes(p, ctx.Err())
		return len(p), s.err
	}))
	return nil
}
