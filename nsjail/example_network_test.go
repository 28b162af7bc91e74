package nsjail_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/jail/jail/nsjail"
)

// The program reaches the hosts that it was granted, and the result lists the others that it tried.
func ExampleConfig_allowHosts() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") }))
	defer server.Close()

	config := nsjail.Config{AllowHosts: []string{server.Listener.Addr().String()}}
	res, err := nsjail.Run(context.Background(), config, nsjail.Cmd{
		Args: []string{"curl", "--fail", server.URL, "https://example.test/"},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s %s\n", res.Stdout, res.RefusedHosts)
	// Output: hello [example.test:443]
}
