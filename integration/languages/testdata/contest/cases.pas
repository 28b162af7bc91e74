{$mode objfpc}
uses SysUtils;

var
  which, n, i, x: longint;
  sum: int64;
  ones: array[1..16000000] of int64;
  blocks: array of array of int64;

function Depth(n: longint): longint;
begin
  if n = 0 then Depth := 0 else Depth := 1 + Depth(n - 1)
end;

begin
  readln(which, n);
  sum := 0;
  case which of
    1: for i := 1 to n do begin read(x); sum := sum + x end;
    2: sum := Depth(n);
    3: begin
      for i := 1 to n do ones[i] := 1;
      for i := 1 to n do sum := sum + ones[i]
    end;
    4: raise Exception.Create('on purpose');
    5: while true do;
    6: SetLength(blocks, n, 1000000);
    7: while true do writeln(StringOfChar('x', n));
  end;
  writeln(sum)
end.
