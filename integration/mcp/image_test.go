package mcp_test

import (
	"testing"

	"github.com/jail/jail/integration/harness/oci"
)

func TestAWorkspaceInAnImage(t *testing.T) {
	oci.NewStore(t)
	config := oci.Object{"Env": []string{"MARK=image", "PATH=/opt/bin:/bin"}, "WorkingDir": "/src"}
	c := connect(t, "--image", oci.Image{Layers: [][]byte{oci.Bash(t)}, Config: config}.Write(t))
	c.prints("image /box /opt/bin:/bin\n", "echo $MARK $PWD $PATH")
	c.refuses("python", "run_code", args{"language": "python", "code": "1"})
}
