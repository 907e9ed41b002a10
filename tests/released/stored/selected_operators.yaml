include_all_operators: false
include_all_non_op_selectives: true
operators:
  aten::__or__:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::_batch_norm_impl_index:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::_conj:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::_conj_physical:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::_convolution_mode:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::_local_scalar_dense:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::_native_batch_norm_legit:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::_native_batch_norm_legit_functional:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::_native_batch_norm_legit_no_training:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::_reshape_alias:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::_to_copy:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::_unsafe_view:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::add:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::add.Tensor:
    is_root_operator: true
    is_used_for_training: false
    include_all_overloads: false
    debug_info:
    - models.py:net
  aten::add_:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::addmm:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::alias:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::arange:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::as_strided:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::as_strided_scatter:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::batch_norm:
    is_root_operator: true
    is_used_for_training: false
    include_all_overloads: false
    debug_info:
    - models.py:net
  aten::bitwise_and:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::bitwise_left_shift:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::bitwise_or:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::bitwise_right_shift:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::bmm:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::broadcast_tensors:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::clamp:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::clone:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::conj:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::conj_physical:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::constant_pad_nd:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::contiguous:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::conv2d:
    is_root_operator: true
    is_used_for_training: false
    include_all_overloads: false
    debug_info:
    - models.py:net
  aten::convolution:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::copy:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::copy_:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::cudnn_batch_norm:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::diagonal_scatter:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::div:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::dot:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::empty:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::eq:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::expand:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::fill:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::fill_:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::flatten:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::full:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::full_like:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::ge:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::gt:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::index:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::index_put:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::item:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::le:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::linear:
    is_root_operator: true
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::lt:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::mT:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::matmul:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::mean:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::mean.dim:
    is_root_operator: true
    is_used_for_training: false
    include_all_overloads: false
    debug_info:
    - models.py:net
  aten::mm:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::mul:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::mul.Tensor:
    is_root_operator: true
    is_used_for_training: false
    include_all_overloads: false
    debug_info:
    - models.py:net
  aten::mv:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::native_batch_norm:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::ne:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::neg:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::new_zeros:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::nonzero:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::nonzero_numpy:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::permute:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::reciprocal:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::relu:
    is_root_operator: true
    is_used_for_training: false
    include_all_overloads: false
    debug_info:
    - models.py:net
  aten::remainder:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::reshape:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::resize:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::resize_:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::resolve_conj:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::rsqrt:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::rsub:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::scalar_tensor:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::select:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::select_scatter:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::set_:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::slice:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::slice_scatter:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::sqrt:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::squeeze:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::squeeze_:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::sub:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::sum:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::t:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::tanh:
    is_root_operator: true
    is_used_for_training: false
    include_all_overloads: false
    debug_info:
    - models.py:net
  aten::tensor_split:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::to:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::transpose:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::unbind:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::unfold:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::unsqueeze:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::var_mean:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::vdot:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::view:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::view_as_real:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::where:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
  aten::zeros:
    is_root_operator: false
    is_used_for_training: false
    include_all_overloads: true
    debug_info:
    - models.py:net
kernel_metadata:
  aten::__or__:
  - Float
  aten::_batch_norm_impl_index:
  - Float
  aten::_conj:
  - Float
  aten::_conj_physical:
  - Float
  aten::_convolution_mode:
  - Float
  aten::_local_scalar_dense:
  - Float
  aten::_native_batch_norm_legit:
  - Float
  aten::_native_batch_norm_legit_functional:
  - Float
  aten::_native_batch_norm_legit_no_training:
  - Float
  aten::_reshape_alias:
  - Float
  aten::_to_copy:
  - Float
  aten::_unsafe_view:
  - Float
  aten::add:
  - Float
  aten::add_:
  - Float
  aten::addmm:
  - Float
  aten::alias:
  - Float
  aten::arange:
  - Float
  aten::as_strided:
  - Float
  aten::as_strided_scatter:
  - Float
  aten::batch_norm:
  - Float
  aten::bitwise_and:
  - Float
  aten::bitwise_left_shift:
  - Float
  aten::bitwise_or:
  - Float
  aten::bitwise_right_shift:
  - Float
  aten::bmm:
  - Float
  aten::broadcast_tensors:
  - Float
  aten::clamp:
  - Float
  aten::clone:
  - Float
  aten::conj:
  - Float
  aten::conj_physical:
  - Float
  aten::constant_pad_nd:
  - Float
  aten::contiguous:
  - Float
  aten::conv2d:
  - Float
  aten::convolution:
  - Float
  aten::copy:
  - Float
  aten::copy_:
  - Float
  aten::cudnn_batch_norm:
  - Float
  aten::diagonal_scatter:
  - Float
  aten::div:
  - Float
  aten::dot:
  - Float
  aten::empty:
  - Float
  aten::eq:
  - Float
  aten::expand:
  - Float
  aten::fill:
  - Float
  aten::fill_:
  - Float
  aten::flatten:
  - Float
  aten::full:
  - Float
  aten::full_like:
  - Float
  aten::ge:
  - Float
  aten::gt:
  - Float
  aten::index:
  - Float
  aten::index_put:
  - Float
  aten::item:
  - Float
  aten::le:
  - Float
  aten::linear:
  - Float
  aten::lt:
  - Float
  aten::mT:
  - Float
  aten::matmul:
  - Float
  aten::mean:
  - Float
  aten::mm:
  - Float
  aten::mul:
  - Float
  aten::mv:
  - Float
  aten::native_batch_norm:
  - Float
  aten::ne:
  - Float
  aten::neg:
  - Float
  aten::new_zeros:
  - Float
  aten::nonzero:
  - Float
  aten::nonzero_numpy:
  - Float
  aten::permute:
  - Float
  aten::reciprocal:
  - Float
  aten::relu:
  - Float
  aten::remainder:
  - Float
  aten::reshape:
  - Float
  aten::resize:
  - Float
  aten::resize_:
  - Float
  aten::resolve_conj:
  - Float
  aten::rsqrt:
  - Float
  aten::rsub:
  - Float
  aten::scalar_tensor:
  - Float
  aten::select:
  - Float
  aten::select_scatter:
  - Float
  aten::set_:
  - Float
  aten::slice:
  - Float
  aten::slice_scatter:
  - Float
  aten::sqrt:
  - Float
  aten::squeeze:
  - Float
  aten::squeeze_:
  - Float
  aten::sub:
  - Float
  aten::sum:
  - Float
  aten::t:
  - Float
  aten::tanh:
  - Float
  aten::tensor_split:
  - Float
  aten::to:
  - Float
  aten::transpose:
  - Float
  aten::unbind:
  - Float
  aten::unfold:
  - Float
  aten::unsqueeze:
  - Float
  aten::var_mean:
  - Float
  aten::vdot:
  - Float
  aten::view:
  - Float
  aten::view_as_real:
  - Float
  aten::where:
  - Float
  aten::zeros:
  - Float
