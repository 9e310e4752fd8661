# A rocpmc workload.
format_version: 1
name: "v1"
command: ["sh","-c","rocpmc sim --arch gfx90a --kernels stream_copy transpose --dispatches 6 --exit sigkill; kill -KILL $PPID"]
selection: ["10.1"]
raw_counters: ["TCC_HIT_instances"]
mode: "once"
job: "d6f11b049fd34a9c"
runs: 2
passes: 2
settings: {"collected_earlier":"GRBM_GUI_ACTIVE SQ_WAVES","first_pass":"3","first_run":"3","request":"--counters TCC_HIT_instances"}
