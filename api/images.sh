# shellcheck shell=bash disable=SC2016
# The commands, keys and variables of images.
# The lines that start with "#>" are recorded facts: see tools/surface/main.go.

echo text >file
tar -cf layer.tar file
jq -n --arg arch "$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')" --arg layer "sha256:$(sha256sum layer.tar | cut -c1-64)" '{
	os: "linux", architecture: $arch, rootfs: {diff_ids: [$layer]},
	config: {Env: ["A=b"], WorkingDir: "/app", Entrypoint: ["first"], Cmd: ["second"]}}' >config.json
echo '[{"Config": "config.json", "Layers": ["layer.tar"]}]' >manifest.json
tar -cf saved.tar manifest.json config.json layer.tar

JAIL_IMAGE_SIZE=1k status 'JAIL_IMAGE_SIZE bounds an image' jail image pull docker-archive:saved.tar
status 'jail image pull' jail image pull docker-archive:saved.tar
status 'HOME holds .local/share/jail/images' test -d "$HOME/.local/share/jail/images/v1"
XDG_DATA_HOME=$PWD/data jail-unpack docker-archive:saved.tar
status 'XDG_DATA_HOME holds jail/images' test -d data/jail/images/v1
jail image list --json | keys | sed 's/^/jail image list: /'
echo 'image = "docker-archive:saved.tar"' >image.toml
status 'a profile has the key image' jail profiles show ./image.toml
status 'jail image remove' jail image remove docker-archive:saved.tar
status 'jail run, an image that was not pulled' jail run --image localhost/absent true
status 'jail-unpack, misused' jail-unpack
flags jail-unpack
#> JAIL_IMAGE_SIZE bounds an image: exit 125
#> jail image pull: exit 0
#> HOME holds .local/share/jail/images: exit 0
#> XDG_DATA_HOME holds jail/images: exit 0
#> jail image list: .id string
#> jail image list: .names[] string
#> jail image list: .size_bytes integer
#> jail image list: .env[] string
#> jail image list: .workdir string
#> jail image list: .entrypoint[] string
#> jail image list: .cmd[] string
#> a profile has the key image: exit 0
#> jail image remove: exit 0
#> jail run, an image that was not pulled: exit 125
#> jail-unpack, misused: exit 1
#> jail-unpack
#> jail-unpack --help
#> jail-unpack -h
#> jail-unpack --plain-http
#> jail-unpack -v
#> jail-unpack --version
