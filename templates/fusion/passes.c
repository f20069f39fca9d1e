@ -- The kernels around the main one, for routing and for gates in halves.
@ inputs("problem", "target")
@ if problem.route or problem.gate then
enum { PASS_THREADS = ${problem.pass_threads} };

@ end
@ if problem.route then
@     include("fusion/routing/places.c")

@     include(target.kind == "gpu" and "fusion/routing/sort.cu" or "fusion/routing/sort.c")

@     include(problem.route == "dispatch" and "fusion/routing/gather.c" or "fusion/routing/combine.c")

@ elseif problem.groups and (problem.gate or #problem.epilogue.reductions > 0) then
@     include("fusion/groups/members.c")

@ end
@ if problem.gate then
@     include("fusion/halves/gate.c")

@ end
