// swift-tools-version:5.9
// NAME @version@, a model compiled by rushlight.
import PackageDescription

let package = Package(
    name: "NAME",
    platforms: [@platforms@],
    products: [.library(name: "NAME", targets: ["NAME"])],
    targets: [
        .binaryTarget(name: "CMODEL", path: "CMODEL.xcframework"),
        .target(name: "NAME", dependencies: ["CMODEL"], resources: [@resources@]),
    ]
)
