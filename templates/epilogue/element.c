// One element of D from its sum, before rounding. The row and column must lie inside D.
DEVICE float finish_element(const struct Params *p, int batch, int row, int column, float sum) {
    float x = p->alpha * sum;
@ if job.c then
@     local offset = job.c.transposed and "column * p->c_ld + row" or "row * p->c_ld + column"
    x += p->beta * ${job.c.dtype.name}_to_float(p->c[batch * p->c_stride + ${offset}]);
@ end
@ if job.bias then
@     local offset = job.bias.transposed and "row" or "column"
    x += ${job.bias.dtype.name}_to_float(p->bias[batch * p->bias_stride + ${offset}]);
@ end
    return ${job.activation and job.activation.kernel or "x"};
}
