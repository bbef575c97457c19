"""`multi_head_attention_forward`."""

from weft import _core
from weft._core import Tensor


def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
    *,
    batch_first: bool = False,
) -> tuple[Tensor, Tensor | None]:
    if static_k is not None or static_v is not None:
        raise NotImplementedError(
            "weft has no static_k or static_v. Use scaled_dot_product_attention."
        )
    if is_causal and attn_mask is None:
        raise RuntimeError("is_causal only says what attn_mask is, so that must be given too")
    if query.size(-1) != embed_dim_to_check:
        raise RuntimeError(f"the query has {query.size(-1)} features, not {embed_dim_to_check}")
    given = (
        [q_proj_weight, k_proj_weight, v_proj_weight]
        if use_separate_proj_weight
        else [in_proj_weight]
    )
    output, *weights = _core._multi_head_attention(
        [query, key, value],
        [weight for weight in given if weight is not None],
        in_proj_bias,
        out_proj_weight,
        out_proj_bias,
        batch_first,
        num_heads,
        bias_k,
        bias_v,
        add_zero_attn,
        dropout_p if training else 0.0,
        key_padding_mask,
        attn_mask,
        need_weights,
        average_attn_weights,
    )
    return output, weights[0] if weights else None
