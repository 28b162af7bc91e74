package toolchain

// A Ref lets a public type carry a profile that only this module can reach. The
// type embeds it under an unexported alias, and so gains no exported field or method.
type Ref struct{ to *Profile }

func (r Ref) profile() *Profile { return r.to }

// RefTo returns a Ref for [ProfileOf] to follow.
func RefTo(p *Profile) Ref { return Ref{p} }

// ProfileOf returns the profile of a value that embeds a [Ref], such as a
// *runner.Program, and nil for any other value.
func ProfileOf(value any) *Profile {
	if ref, ok := value.(interface{ profile() *Profile }); ok {
		return ref.profile()
	}
	return nil
}
