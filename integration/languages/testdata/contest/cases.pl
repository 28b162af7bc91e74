use strict;
use List::Util 'sum';

sub depth { my $n = shift; $n ? 1 + depth($n - 1) : 0 }

my ($case, $n) = split ' ', <STDIN>;
my @kept;
print sum(<STDIN>), "\n" if $case == 1;
print depth($n), "\n" if $case == 2;
if ($case == 3) { push @kept, 1 for 1 .. $n; print scalar(@kept), "\n" }
die "on purpose" if $case == 4;
1 while $case == 5;
if ($case == 6) { push @kept, '12345678' x (1000000 + $_) for 1 .. $n }
print 'x' x $n, "\n" while $case == 7;
