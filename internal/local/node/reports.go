package node

import (
	"encoding/json"
	"net/http"

	"github.com/trainyard-ml/trainyard/internal/store/remote"
)

// serveReport shows everything, as only the home's owner has a certificate.
func (n *node) serveReport(response http.ResponseWriter, request *http.Request) {
	value, err := n.Reports(request.Context(), request.PathValue("report"))
	if err != nil {
		failure := remote.FailureOf(err)
		response.Header().Set(remote.ErrorHeader, failure.Code)
		http.Error(response, err.Error(), failure.Status)
		return
	}
	response.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(response).Encode(value) // a client that has gone needs no answer
}
