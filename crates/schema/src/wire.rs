//! The wire form of Go's API types.

/// Declares structs whose fields are camelCase, read as their zero value when absent, and are left
/// out when zero, like Go's `omitempty`. A field marked `[always]` is written even then.
///
/// With `schema = true` they get a JSON schema for [`typed_crd`](crate::typed_crd), which requires the
/// marked fields. For kube's derive, add `JsonSchema` instead. The calling crate needs `serde`.
///
/// `[max 253]` is a field's [length](crate::internal::length) there. After `in "group" "version"`, a
/// `struct Widget("widgets", NamespaceResourceScope)` is a [`view!`](crate::view) of that kind, and
/// gets its `metadata`.
#[doc(hidden)]
#[macro_export]
macro_rules! structs {
    (schema = $schema:tt; $($structs:tt)*) => {
        $crate::structs! { schema = $schema in "" ""; $($structs)* }
    };
    (schema = $schema:tt in $group:literal $version:literal; $(
        $(#[$($attribute:tt)*])*
        pub struct $name:ident $(<$parameter:ident>)? $(($plural:literal, $scope:ident))? {$(
            $(#[$($field_attribute:tt)*])*
            pub $field:ident: $type:ty $([$(always $($marked:lifetime)?)? $(max $($max:literal),+)?])?,
        )*}
    )*) => {$(
        $($crate::view!($name, $group, $version, $plural, $scope);)?

        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        #[cfg_attr($schema, derive(schemars::JsonSchema), schemars(!default))]
        $(#[$($attribute)*])*
        pub struct $name $(<$parameter: Default + PartialEq>)? {
            $(
                #[doc = concat!("Its name among the `", $plural, "`, its labels and so on.")]
                #[cfg_attr($schema, schemars(skip))]
                pub metadata: kube::core::ObjectMeta,
            )?
            $(
                $(#[$($field_attribute)*])*
                // `$marked` matches nothing. It is there to make `false` depend on the mark.
                #[cfg_attr(
                    all($($($($marked)? false)?)?),
                    serde(skip_serializing_if = "kube_manager_schema::is_default")
                )]
                $($(#[schemars(transform = kube_manager_schema::internal::length(&[$($max),+]))])?)?
                pub $field: $type,
            )*
        }
    )*};
}
