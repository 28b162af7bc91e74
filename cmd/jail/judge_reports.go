package main

import (
	"errors"
	"io"
	"slices"

	"github.com/jail/jail/cmd/jail/internal/reportfile"
)

// A classReport is the file of --csv or --html, and what fills it.
type classReport struct {
	file  *reportfile.Replacement
	write func(io.Writer) error
}

// planReports is called before any judging, so that a bad path costs none.
func (j *judging) planReports(args []string) (reports []classReport, err error) {
	inputs := slices.Clone(args)
	for _, f := range slices.Concat(j.options.Checker.Files, j.options.Interactor.Files, j.options.Graders) {
		inputs = append(inputs, f.Host)
	}
	for _, wanted := range []struct {
		flag, name string
		write      func(io.Writer) error
	}{{"--csv", j.csvFile, j.class.WriteCSV}, {"--html", j.htmlFile, j.class.WriteHTML}} {
		if wanted.name == "" {
			continue
		}
		file, err := reportfile.Plan(wanted.flag, wanted.name, inputs)
		if err != nil {
			return nil, err
		}
		reports = append(reports, classReport{file, wanted.write})
	}
	if len(reports) == 2 && reports[0].file.Clashes(reports[1].file) {
		return nil, errors.New("--csv and --html name the same file")
	}
	return reports, nil
}

// writeReports writes each file, even if the other fails.
func writeReports(reports []classReport) (err error) {
	for _, r := range reports {
		err = errors.Join(err, r.file.Write(r.write))
	}
	return err
}
