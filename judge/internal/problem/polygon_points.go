package problem

import (
	"errors"
	"fmt"
	"slices"
)

type polygonGroup struct {
	Name         string   `xml:"name,attr"`
	Points       *float64 `xml:"points,attr"`
	Policy       string   `xml:"points-policy,attr"`
	Dependencies []struct {
		Group string `xml:"group,attr"`
	} `xml:"dependencies>dependency"`
}

// loadPolygonPoints makes the groups. The problem has no score if nothing has points.
func (p *Problem) loadPolygonPoints(set *polygonTestSet) error {
	root, groups := newGroup("", "sum", 0), map[string]*Group{}
	groups[""] = root
	groupNamed := func(name string) *Group {
		if groups[name] == nil {
			groups[name] = newGroup(name, "sum", 0)
		}
		return groups[name]
	}
	p.shares = make([]share, p.Count())
	for i, test := range set.Tests {
		if !isPoints(test.Points) {
			return fmt.Errorf("test %d has %v points", i+1, test.Points)
		}
		g := groupNamed(test.Group)
		if g != root && g.members == nil {
			root.members = append(root.members, member{group: g})
		}
		p.addToGroup(g, i, test.Points)
		g.bounds[1] += test.Points
	}
	for _, stated := range set.Groups {
		g := groupNamed(stated.Name)
		if err := p.applyPolicy(g, stated); err != nil {
			return err
		}
		for _, dependency := range stated.Dependencies {
			isStated := slices.ContainsFunc(set.Groups, func(other polygonGroup) bool { return other.Name == dependency.Group })
			if groups[dependency.Group] == nil && !isStated || dependency.Group == "" {
				return fmt.Errorf("the group %q depends on %q, which does not exist", g.Name, dependency.Group)
			}
			g.requires = append(g.requires, groupNamed(dependency.Group))
		}
	}
	isDone := map[*Group]bool{}
	for _, m := range root.members {
		if m.group == nil {
			continue
		} else if dependsInACircle(m.group, isDone) {
			return fmt.Errorf("the dependencies of the group %q go round in a circle", m.group.Name)
		}
		root.bounds[1] += m.group.bounds[1]
	}
	if root.bounds[1] > 0 {
		p.Groups = root
	} else {
		p.shares = nil
	}
	return nil
}

func isPoints(points float64) bool { return points >= 0 && points <= 1e12 }

// applyPolicy makes a complete group earn only what its worst test does.
func (p *Problem) applyPolicy(g *Group, stated polygonGroup) error {
	switch {
	case stated.Name == "":
		return errors.New("a group has no name")
	case stated.Policy == "" || stated.Policy == "each-test":
		return nil
	case stated.Policy != "complete-group":
		return fmt.Errorf("the points-policy %q is not supported", stated.Policy)
	case stated.Points != nil && !isPoints(*stated.Points):
		return fmt.Errorf("the group %q has %v points", g.Name, *stated.Points)
	case stated.Points != nil:
		g.bounds[1] = *stated.Points
	}
	g.aggregation = "min"
	for _, m := range g.members {
		p.shares[m.test].worth = g.bounds[1]
	}
	return nil
}

// dependsInACircle searches from g. isDone holds false for the groups that lead to g.
func dependsInACircle(g *Group, isDone map[*Group]bool) bool {
	if done, seen := isDone[g]; seen {
		return !done
	}
	isDone[g] = false
	found := slices.ContainsFunc(g.requires, func(other *Group) bool { return dependsInACircle(other, isDone) })
	isDone[g] = !found
	return found
}
