package server

import (
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/trainyard-ml/trainyard/internal/store"
	"github.com/trainyard-ml/trainyard/internal/store/remote"
)

// keepAlive is how often a client that waits for a long copy is sent a space, well within its patience.
const keepAlive = 20 * time.Second

func (x *exchange) modelRef() (store.ModelRef, error) {
	version, err := strconv.Atoi(x.request.PathValue("version"))
	if err != nil {
		err = fmt.Errorf("%w: give the number of a version, or 0", store.ErrInvalid)
	}
	return store.ModelRef{Namespace: x.Job.Namespace, Name: x.request.PathValue("model"), Version: version}, err
}

func (s *server) models(x *exchange) error {
	models, err := s.files.Models(x.ctx, x.Job.Namespace, x.request.PathValue("model"))
	if err != nil {
		return err
	}
	return x.sendJSON(append([]store.Model{}, models...))
}

func (s *server) saveModel(x *exchange) error {
	release, err := s.awaitRoom(x)
	if err != nil {
		return err
	}
	defer release()
	var draft store.Draft
	if err := x.receiveJSON(store.MaxOutputsSize, &draft); err != nil {
		return err
	}
	draft.Namespace, draft.Name = x.Job.Namespace, x.request.PathValue("model") // the path is what was authorised
	var model store.Model
	saved := make(chan error)
	go func() {
		var err error
		model, err = s.files.SaveModel(x.ctx, draft)
		saved <- err
	}()
	for {
		select {
		case err := <-saved:
			switch {
			case err == nil:
				return x.sendJSON(model)
			case x.begun && x.request.URL.Query().Has(remote.AskLateFailure):
				return x.sendJSON(remote.LateFailure{Code: x.noteFailure(err).Code, Message: err.Error()})
			}
			return err
		case <-time.After(s.keepAlive):
			_, _ = io.WriteString(x, " ") // a client that has gone ends the save
			_ = x.control.Flush()
		}
	}
}

func (s *server) model(x *exchange) error {
	ref, err := x.modelRef()
	if err != nil {
		return err
	}
	model, err := s.files.Model(x.ctx, ref)
	if err != nil {
		return err
	}
	return x.sendJSON(model)
}

func (s *server) openModelFile(x *exchange) error {
	ref, err := x.modelRef()
	if err != nil {
		return err
	}
	return x.sendContent(s.files.OpenModelFile(x.ctx, ref, x.digest))
}

func (s *server) removeModel(x *exchange) error {
	ref, err := x.modelRef()
	if err != nil {
		return err
	}
	return s.files.RemoveModel(x.ctx, ref)
}
