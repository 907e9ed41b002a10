- name: __ROOT__
  depends:
  - name: aten::clone
- name: demo::boxed
  depends:
  - name: aten::sign
- name: demo::by_hand
  depends:
  - name: aten::log2
- name: demo::elsewhere
  depends:
  - name: aten::frac
- name: demo::even
  depends:
  - name: demo::odd
- name: demo::functor
  depends:
  - name: aten::neg
- name: demo::global_function
  depends:
  - name: aten::reciprocal
- name: demo::global_handle
  depends:
  - name: aten::trunc
- name: demo::helper
  depends:
  - name: aten::atan
- name: demo::keyed
  depends:
  - name: aten::coalesce
  - name: aten::dequantize
  - name: aten::detach
  - name: aten::exp
  - name: aten::log
- name: demo::lambda
  depends:
  - name: aten::abs
- name: demo::leaf
- name: demo::local_function
  depends:
  - name: aten::sqrt
- name: demo::odd
  depends:
  - name: demo::even
- name: demo::only_declared
- name: demo::out_of_line
  depends:
  - name: aten::contiguous
- name: demo::overloaded
  depends:
  - name: aten::ceil
  - name: aten::floor
- name: demo::plain_template
  depends:
  - name: aten::sigmoid
- name: demo::pointer
  depends:
  - name: aten::sin
- name: demo::qualified
  depends:
  - name: aten::cos
- name: demo::rectified_template
  depends:
  - name: aten::relu
- name: demo::recursive
  depends:
  - name: aten::acos
  - name: aten::asin
- name: demo::table
  depends:
  - name: aten::log10
  - name: aten::log1p
- name: demo::torch_fn
  depends:
  - name: aten::tan
- name: demo::virtual_call
  depends:
  - name: aten::rsqrt
- name: legacy::functor
  depends:
  - name: aten::asinh
- name: legacy::lambda
  depends:
  - name: aten::cosh
- name: legacy::options
  depends:
  - name: aten::tanh
- name: legacy::pointer
  depends:
  - name: aten::sinh
- name: two_words::first_row
  depends:
  - name: aten::erf
- name: two_words::second_row
  depends:
  - name: aten::erfc
