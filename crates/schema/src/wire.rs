//! The wire form of Go's API types.

/// Declares structs whose fields are camelCase, read as their zero value when absent, and are left
/// out when zero, like Go's `omitempty`. A field marked `[always]` is written even then.
///
/// With `schema = true` they get a JSON schema for [`typed_crd`](crate::typed_crd), which requires the
/// marked fields. For kube's derive, add `JsonSchema` instead. The calling crate needs `serde`.
#[doc(hidden)]
#[macro_export]
macro_rules! structs {
    (schema = $schema:tt; $(
        $(#[$($attribute:tt)*])*
        pub struct $name:ident {$(
            $(#[$($field_attribute:tt)*])*
            pub $field:ident: $type:ty $([always $($marked:lifetime)?])?,
        )*}
    )*) => {$(
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        #[cfg_attr($schema, derive(schemars::JsonSchema), schemars(!default))]
        $(#[$($attribute)*])*
        pub struct $name {$(
            $(#[$($field_attribute)*])*
            // `$marked` matches nothing. It is there to make `false` depend on the mark.
            #[cfg_attr(
                all($($($marked)? false)?),
                serde(skip_serializing_if = "kube_manager_schema::is_default")
            )]
            pub $field: $type,
        )*}
    )*};
}
